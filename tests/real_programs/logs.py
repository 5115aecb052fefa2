"""What each agent is served in one conversation, and what its logs must then count."""

from tests.servers import Answer

SERVED = (
    Answer(reasoning="Hm.", input_tokens=900, output_tokens=50, reasoning_tokens=20),
    Answer("Bad request.", status=400),
    Answer(input_tokens=1000, cached_tokens=800, output_tokens=7),
)


def assert_counted(store, program):
    counts = "input_tokens, cached_tokens, output_tokens, thinking_tokens"
    replies = store.rows(f"SELECT {counts} FROM log_events WHERE kind = 'reply' ORDER BY time")
    assert replies == [(900, 0, 50, 20), (1000, 800, 7, 0)]
    assert store.value("SELECT count(DISTINCT conversation) FROM log_events") == 1
    errors = store.value("SELECT count(*) FROM log_events WHERE kind = 'error'")
    assert errors == (0 if program == "gemini" else 1)  # with -p, it logs none
