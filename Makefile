PYTHON ?= python3
BIN := .venv/bin
DEMO := -m build/demo.npz
MAIL_PROGRAMS := procmail maildrop spamc dovecot-imapd dovecot-lmtpd dovecot-sieve isync exim4-daemon-heavy
PEERS := bogofilter rspamd redis-server spamassassin spamc time
SECONDS ?= 600

.PHONY: demo test test-windows bench fuzz catalogue mail-programs peers clean

demo: .venv/installed
	$(BIN)/nbspam train sample_corpus/ $(DEMO) --fresh
	echo '本公司可代开各类发票，点数优惠，欢迎来电' | $(BIN)/nbspam classify $(DEMO)
	echo 'Hi, can we move the meeting to Thursday morning?' | $(BIN)/nbspam classify $(DEMO)

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses auto

# Needs Debian, root and micromamba.
test-windows: .venv/installed-dev
	tests/wine/run

# make bench CORPORA=path [PARTS="accuracy speed"]
bench: .venv/installed-dev
	$(BIN)/python -m compileall -q nbspam
	$(BIN)/python -m benchmarks "$(or $(CORPORA),$(error name the corpora: make bench CORPORA=path))" $(PARTS)

fuzz: .venv/installed-fuzz
	mkdir -p build
	for target in message model request; do \
	    $(BIN)/python -m tests.fuzz $$target -max_total_time=$(SECONDS) -artifact_prefix=build/ || exit; done

# After a change to nbspam.po. The compiled file is kept in git, so that installing needs no build step.
catalogue: .venv/installed-dev
	$(BIN)/pybabel compile --domain nbspam --directory nbspam/locale

# These two need Debian and root.
mail-programs:
	.ci/install-packages $(MAIL_PROGRAMS)

peers:
	.ci/install-packages $(PEERS)

clean:
	rm -rf .venv build dist

$(BIN)/python:
	$(PYTHON) -m venv .venv

# An editable install is not compiled by pip, and compiling at each start would double a message's time.
.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	$(BIN)/python -m compileall -q nbspam
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	$(BIN)/python -m compileall -q nbspam
	touch $@
