"""The tests that cannot apply on Windows."""

import re

# The tests of serve, of Unix mail systems and of their limits on memory, which are not even imported.
FILES = [
    *(f"delivery/test_{name}.py" for name in ("dovecot", "log", "protocol", "recipes", "server", "users")),
    "cli/test_resources.py",
]
_BY_REASON = {
    "sorts a Maildir": [
        "sort/test_maildir",
        "owner_reads_chinese",
        "status_counts_what_came",
        "test_stored_state.*(taken_for_new|across_the_upgrade|rescued_mail)",
    ],
    "needs systemd, launchd or cron": ["test_setup.*(address_and_a|removing_forgets|cron|systemd|macos|the_service)"],
    "can crash the server of Wine 10, and takes minutes there": ["a_cut_after_each_imap_command"],
    "needs serve": ["process_keeps_every_other_byte"],
    "needs fork or a signal": [
        "test_faults.*a_kill",
        "no_worker_outlives",
        "where_no_pool",
        "interrupted_batch",
        "library_kills_the_process",
    ],
    "needs a Unix shell": [
        "a_command_that_works",
        "docs_run_as_printed",
        "cause_cannot_be_written",
        "message_cannot_get_through",
    ],
    "needs a limit on resources": ["a_full_disk_leaves", "memory_that_dovecot_allows"],
    "needs a Unix terminal": ["progress_on_a_terminal", "asked_for_unseen", "a_terminal_gets_one_line"],
    "needs Unix's files": [
        "the_record_is_private",
        "makes_the_server_hang_up",
        *("new_files_are_private", "keeps_mode_owner", "bad_files_are_reported", "loops_pipes", "pipe_that_is_named"),
        *("the_variable_or_the_data_folder", "file_names_stays_text", r"become_classes\[labels6"),
        *("marked_as_junk_in_a_maildir", "from_a_file_a_maildir"),
    ],
    "reads the source, and the tests have only the wheel": ["imports_point_down", "in_a_circle"],
}


def reason(test):
    return next((reason for reason, patterns in _BY_REASON.items() if re.search("|".join(patterns), test)), None)
