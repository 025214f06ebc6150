"""What a client of claude-labbook may send, and which keys it may read in the answers."""

REQUIRED = object()
_STATUSES = ("resolved", "abandoned", "paused")

# For each argument: its JSON type, or its choices; then its default, None if it has none, or REQUIRED.
ARGUMENTS = {
    "start_session": {"name": ("string", REQUIRED), "description": ("string", None)},
    "resolve_session": {
        "session_id": ("integer", REQUIRED),
        "resolution": ("string", REQUIRED),
        "status": (_STATUSES, "resolved"),
    },
    "list_sessions": {"status": (("active", *_STATUSES, "all"), "active")},
    "log_trial": {
        "session_id": ("integer", REQUIRED),
        **dict.fromkeys(("component", "change_description"), ("string", REQUIRED)),
        "outcome": (("success", "failure", "partial", "reverted"), REQUIRED),
        "component_type": (("file", "function", "module", "endpoint", "config"), "file"),
        **dict.fromkeys(("rationale", "error_summary", "key_learning"), ("string", None)),
        "related_trial_id": ("integer", None),
    },
    "get_trial_chain": {
        "trial_id": ("integer", REQUIRED),
        "direction": (("forward", "backward", "both"), "both"),
    },
    "log_decision": {
        **dict.fromkeys(("decision", "rationale"), ("string", REQUIRED)),
        **dict.fromkeys(("session_id", "supersedes_id"), ("integer", None)),
        "component": ("string", None),
    },
    "log_env_fact": {
        **dict.fromkeys(("key", "value"), ("string", REQUIRED)),
        "category": (("cli", "paths", "api", "ports", "credentials_ref", "general"), "general"),
    },
    "get_env_facts": {"category": ("string", None)},
    "get_briefing": {"max_trials_per_session": ("integer", 10), "include_resolved": ("boolean", False)},
    "check_before_change": {
        "component": ("string", REQUIRED),
        "proposed_change": ("string", None),
        "session_id": ("integer", None),
        "include_similar": ("boolean", True),
    },
    "scan_codebase": {
        "force": ("boolean", False),
        "paths": ("array", None),
        "max_file_size_kb": ("integer", 100),
    },
    "search_code": {
        "query": ("string", REQUIRED),
        **dict.fromkeys(("language", "path_prefix"), ("string", None)),
        "limit": ("integer", 10),
        "include_trials": ("boolean", True),
    },
}

# The keys of each JSON answer, or of each item if the answer is a list.
KEYS = {
    "start_session": "session_id name project",
    "resolve_session": "message",
    "list_sessions": "id name status started_at resolved_at resolution trial_count",
    "log_trial": "trial_id message",
    "get_trial_chain": "id change_description outcome key_learning error_summary created_at",
    "log_decision": "decision_id message",
    "log_env_fact": "message",
    "get_env_facts": "id key value category",
    "scan_codebase": "files_indexed files_skipped files_removed total_chunks",
}
