"""Acting as a participant in a real browser, and checking what they see."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
LAB_HOST = "lab.test"  # mapped to loopback, where it is not a secure context

expect.set_options(timeout=20_000)


def press(control):
    """Tap on a touch screen, and click otherwise."""
    touch = control.page.evaluate("navigator.maxTouchPoints")
    control.tap() if touch else control.click()


def button(tab, name):
    return tab.get_by_role("button", name=name, exact=True)


def begin(tab, link):
    tab.goto(link)
    press(tab.locator("main button"))
    tab.wait_for_selector("main[data-kind]")


def kind(tab):
    return tab.locator("main").get_attribute("data-kind")


def slots(tab):
    found = tab.eval_on_selector_all("[data-play]", "all => all.map(each => each.dataset.play)")
    return sorted(set(found) - {"target"})


def hear(tab, slot):
    press(tab.locator(f'[data-play="{slot}"]'))
    tab.wait_for_selector(f'.heard[data-play="{slot}"]')


def hear_all(tab):
    for slot in ["target"] * tab.locator('[data-play="target"]').count() + slots(tab):
        hear(tab, slot)


def rank(tab, order):
    for slot in order:
        press(tab.locator(f'[data-slot="{slot}"] [data-move="add"]'))


def go_on(tab, action=None):
    """Submit the page, and wait for the one after it."""
    form = tab.query_selector("main > *")
    action() if action else press(tab.locator("[data-submit]"))
    form.wait_for_element_state("hidden")


def complete_page(tab):
    """Give any valid answer to a page of text, consent, volume, ranking or scales."""
    hear_all(tab)
    if kind(tab) == "ranking":
        rank(tab, slots(tab))
    for scale in tab.locator("fieldset").all():
        press(scale.locator("input").first)
    go_on(tab)


def complete_sitting(tab):
    while kind(tab) != "closing":
        complete_page(tab)


def assert_accessible(tab):
    """axe-core finds nothing in light or dark, and nothing scrolls sideways."""
    for scheme in ("dark", "light"):
        tab.emulate_media(color_scheme=scheme)
        results = Axe().run(tab, options={"resultTypes": ["violations"], "preload": False})
        assert results.violations_count == 0, results.generate_report()
    width = tab.viewport_size["width"]
    assert tab.evaluate("document.documentElement.scrollWidth") <= width


def control_names(tab):
    """The accessible name of each control on the page, as Chromium computes it."""
    tree = tab.context.new_cdp_session(tab).send("Accessibility.getFullAXTree")["nodes"]
    controls = {"button", "link", "radio", "checkbox", "slider", "textbox", "spinbutton"}
    return [n["name"]["value"] for n in tree if not n["ignored"] and n["role"]["value"] in controls]
