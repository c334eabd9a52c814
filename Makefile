PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint pins constraints browser translations

demo: .venv/installed
	$(BIN)/evalapp demo $(SOUNDS)

test: .venv/installed browser
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

pins: .venv/installed
	PATH="$(BIN):$$PATH" .ci/pins

# Pin the newest versions for every platform and Python. Intel Macs' old NumPy must hold no other back.
constraints: .venv/installed
	echo "numpy>=2.4; sys_platform != 'darwin' or platform_machine != 'x86_64'" | \
	$(BIN)/uv pip compile pyproject.toml - --quiet --all-extras --universal --python-version 3.11.0 \
		--upgrade --no-annotate --custom-compile-command "make constraints" --output-file constraints.txt

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "evalapp needs Python 3.11 or newer: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

browser: .venv/installed
	@command -v chromium || command -v chromium-browser || command -v google-chrome \
		|| $(BIN)/playwright install chromium \
		|| echo "No Chromium, so browser tests will be skipped. Install it with your package manager (apt install chromium), and put it on PATH."

TRANSLATIONS := evalapp/participant/translations

# Merge new wording into the .po files, and compile them.
translations: .venv/installed
	$(BIN)/pybabel -q extract -F pyproject.toml --no-location --sort-output --project evalapp -o .venv/messages.pot .
	$(BIN)/pybabel -q update -i .venv/messages.pot -d $(TRANSLATIONS) --no-fuzzy-matching --ignore-obsolete --ignore-pot-creation-date
	$(BIN)/pybabel -q compile -d $(TRANSLATIONS)
