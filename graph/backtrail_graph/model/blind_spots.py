"""What a log can lack that bears on nearly every answer drawn from it. Runs store these sentences as they are."""

NO_PROGRAM_STARTS = "no program starts were logged"
NO_FILES = "no opens, reads or writes of files were logged"
NO_NETWORK = "no network calls were logged"
NO_ACCEPTS = "no accepted connections were logged"

GRAVE = frozenset({NO_PROGRAM_STARTS, NO_FILES, NO_NETWORK, NO_ACCEPTS})
