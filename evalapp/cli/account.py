"""`evalapp account`: who may sign in to the console, and which studies they see."""

from typing import TYPE_CHECKING

import click

from evalapp.cli.options import address_option, on_site, yes_option

if TYPE_CHECKING:
    from evalapp.storage.tables import Role

owner_option = click.option("--owner", help="An account's name. By default, the first account.")


@click.group()
def account() -> None:
    """Manage the console's accounts, and share studies."""


@account.command("list")
@on_site
def list_accounts() -> None:
    """List the accounts, oldest first."""
    from evalapp.console.accounts import all_accounts

    for each in all_accounts():
        click.echo(each.name)


@account.command()
@address_option
@on_site
def invite(address: str) -> None:
    """Print a one-time link that creates an account."""
    from evalapp.console.accounts import first_account_path, ticket_path

    click.echo(address + (first_account_path() or ticket_path()))


@account.command()
@click.argument("name")
@click.password_option(help="Asked for if not given, which keeps it out of the shell's history.")
@on_site
def create(name: str, password: str) -> None:
    """Create an account."""
    from evalapp.console.accounts import create_account

    click.echo(f"Created the account {create_account(name, password).name}.")


@account.command()
@click.argument("name")
@address_option
@on_site
def reset(name: str, address: str) -> None:
    """Print a one-time link at which an account chooses a new password."""
    from evalapp.console.accounts import find_account, ticket_path

    click.echo(address + ticket_path(find_account(name)))


@account.command()
@click.argument("name")
@click.argument("study")
@click.argument("role", type=click.Choice(["analyst", "experimenter", "owner", "none"]))
@on_site
def share(name: str, study: str, role: "Role") -> None:
    """Give an account a role in a study, or with `none` take it away."""
    from evalapp.console import access, accounts
    from evalapp.studies.catalogue import find_study

    found = find_study(study)
    access.share(found, accounts.find_account(name), role if role in access.ROLES else None)
    for member, held in access.members(found):
        click.echo(f"{member.name}\t{held}")


@account.command()
@click.argument("name")
@yes_option
@on_site
def remove(name: str, yes: bool) -> None:
    """Delete an account. Its studies and stimulus sets pass to the first account."""
    from evalapp.console.accounts import find_account, remove_account

    found = find_account(name)
    if not yes:
        question = f"Delete {found.name}, and pass its studies and sets to the first account?"
        click.confirm(question, abort=True)
    remove_account(found)
