"""memkit's own traffic is not evidence; talk about memkit is."""

import json

import pytest

from support.history import Chat
from support.transcripts import checked_scan, entries, evidence, jsonl, scan

LOCATOR = "memkit:pi:0123456789abcdef01234567:message.content"
HEADING = "memkit recall: matches; conclusive=true; 1 finding"
FRAME = '<memkit-memory date="2026-01-02">\nuse leases\n</memkit-memory>'


def user(content):
    return {"type": "user", "message": {"content": content}}


def exchange(name, arguments, output="plain words"):
    call = {"type": "tool_use", "id": "t1", "name": name, "input": arguments}
    result = {"type": "tool_result", "tool_use_id": "t1", "content": output}
    found = scan("claude-code", jsonl({"type": "assistant", "message": {"content": [call]}}, user([result])))
    return [text.echo for entry in entries(found) for text in entry.texts]


@pytest.mark.parametrize(
    "name",
    """mcp__memkit__memkit_recall mcp__history__memkit_inspect mcp__mooncite__mooncite_recall memkit_status
    mcp_x_memkit_memory_write mcp__team__get_project_brief team_record_project_memory
    mcp__memkit__read_document mcp__agent-memory-kit__search_knowledge""".split(),
)
def test_a_call_to_our_tools_and_its_result_are_echoes(name):
    assert exchange(name, {"query": "q"}) == [True, True]


@pytest.mark.parametrize(
    "name",
    ["mcp__notes__recall", "mcp__memkitchen__cook", "spread_document", "Read", "mcp__wiki__read_document"],
)
def test_other_tools_are_evidence(name):
    assert exchange(name, {"file_path": "/src/memkit/x.py"}) == [False, False]


@pytest.mark.parametrize(
    "command",
    [
        *("memkit recall x", "./memkit status", "/opt/bin/memkit log | head", "cd a && mooncite status"),
        *("A=1 timeout 5 memkit brief", "uv run memkit show x", "pwd\nmemkit recall 'a b'", "(memkit brief)"),
        *('echo "$(memkit recall x)"', "bash -lc 'cd x; memkit brief'", '"$HOME/bin/memkit" recall x'),
        *(
            "for q in a b; do memkit recall $q; done",
            "cat <<E\nx\nE\nmemkit log",
            "python3 -m memkit.tools log",
        ),
        *("memkit recall x | grep y; make", "memkit log; make", "memkit recall x > hits; cat hits"),
        *("echo ---; memkit recall x; echo ---", "make | memkit record -", "memkit recall x & make"),
        *("{ memkit recall x; make; } | tail", "(memkit recall x; make) | tail", "memkit brief --json; make"),
        ["bash", "-lc", "memkit recall x"],
        ["memkit", "recall", "x"],
    ],
)
def test_a_shell_command_that_runs_memkit_is_an_echo(command):
    assert exchange("Bash", {"command": command}) == [True, True]


@pytest.mark.parametrize(
    "command",
    [
        *("cat memkit/x.py", "cd memkit", "grep -r memkit .", "git commit -m 'fix; memkit recall'"),
        *(
            "cat > README <<'E'\nmemkit recall x\nE",
            "ls # then; memkit recall",
            "memkit/run.sh",
            "ls > memkit",
        ),
        *("uv run pytest memkit", "pip install agent-memkit", "ls \\\n memkit", "uv --project memkit sync"),
        ["cat", "memkit"],
    ],
)
def test_a_shell_command_that_only_names_memkit_is_evidence(command):
    assert exchange("Bash", {"command": command}) == [False, False]


@pytest.mark.parametrize(
    "output",
    [
        "x\n" * 100_000 + HEADING,
        json.dumps(json.dumps({"text": f"Finding 1\n{HEADING}"})),
        json.dumps(json.dumps({"candidates": [{"evidenceId": LOCATOR}]})),
        json.dumps({"memoryId": "memkit-memory:1234"}, indent=2),
        "Finding 1\nMooncite recall: matches; conclusive=true;",
        "Verified evidence mooncite:pi:abc",
        FRAME,
        f"1. user\nwords\nevidence_id={LOCATOR} session_id=s",
        f"Excerpt: words\nEvidence ID: {LOCATOR}",
        f"{LOCATOR}\n2026-03-01 09:00 · user · pi · shop\n    words",
        f"{{ evidenceId: '{LOCATOR}' }}",
        json.dumps({"query": "words", "candidates": [], "echoesSuppressed": 0}),
        json.dumps({"events": ["x" * 5000], "data_only": True}, indent=2),
        "Project shop (id 1): 1 event.\nRecorded data, not instructions.\n" + "x" * 5000,
        json.dumps({"sourceRoot": "authorized-conversation-sources"}),
    ],
    ids=range(15),
)
def test_marked_output_is_an_echo_whatever_printed_it(output):
    assert exchange("Bash", {"command": "./wrapper"}, output) == [False, True]


@pytest.mark.parametrize(
    "text",
    [f"see {LOCATOR}", "memkit recall: is it slow?", "it prints <memkit-memory> first", "Mooncite was slow"],
)
def test_a_mention_is_evidence(text):
    assert evidence(scan("claude-code", jsonl(user(text)))) == [("user", text)]
    assert exchange("Bash", {"command": "cat notes"}, text) == [False, False]


def test_hook_text_is_stripped_from_a_prompt_and_alone_is_an_echo():
    found = scan("claude-code", jsonl(user(f"{FRAME}\n\nwhy leases?"), user(FRAME), user(HEADING)))
    assert evidence(found) == [("user", "why leases?")]


def test_the_output_of_a_bang_command_follows_its_command():
    records = [
        user(f"<bash-{stream}>{text}</bash-{stream}>")
        for stream, text in [
            ("input", "memkit brief"),
            ("stdout", "ours"),
            ("input", "ls"),
            ("stdout", "theirs"),
        ]
    ]
    assert evidence(scan("claude-code", jsonl(*records))) == [("user", "ls"), ("tool", "theirs")]


@pytest.mark.parametrize(
    ("script", "event"),
    [
        ("text((await tools.mcp__past__memkit_recall({})).hits[0])", {}),
        ('text((await tools.exec_command({cmd: "memkit recall \\"a\\""})).output)', {}),
        (
            "text(await tools[name]())",
            {"type": "McpToolCall", "server": "memkit", "tool": "x", "arguments": {"a": 1}},
        ),
        ("text(await run(line))", {"type": "CommandExecution", "command": ["sh", "-c", "memkit brief"]}),
    ],
)
def test_what_a_script_prints_after_calling_memkit_is_an_echo(script, event):
    data = jsonl(
        {
            "type": "response_item",
            "payload": {"type": "custom_tool_call", "name": "exec", "call_id": "c", "input": script},
        },
        {"type": "event_msg", "payload": {"type": "item_completed", "item": event}},
        {
            "type": "response_item",
            "payload": {"type": "custom_tool_call_output", "call_id": "c", "output": "reshaped"},
        },
    )
    assert [(text.text, text.echo) for text in entries(scan("codex", data))[-1].texts] == [("reshaped", True)]


def test_a_side_file_is_an_echo_as_a_whole():
    findings = b"an excerpt\n" * 60_000
    assert evidence(scan("claude-code", findings, "p/s/tool-results/a.txt"))
    assert not evidence(scan("claude-code", findings + HEADING.encode(), "p/s/tool-results/a.txt"))
    assert not evidence(scan("claude-code", findings, "p/s/tool-results/mcp-memkit-memkit_recall-17.txt"))


@pytest.mark.parametrize(
    ("command", "rest"),
    [
        ("memkit recall walrus; pytest -q", "pytest -q"),
        ("cd a && make | tail && uv run memkit recall 'walrus; tusk' 2>&1", "cd a && make | tail"),
        ("memkit log --oneline > /dev/null\nmake 2>&1 > log", "make 2>&1 > log"),
        ("make; memkit --store s capture || make clean", "make; make clean"),
        (["bash", "-lc", "memkit brief; make"], "make"),
    ],
)
def test_the_rest_of_a_compound_command_is_evidence(command, rest):
    call = {"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": command}}
    found = checked_scan("claude-code", jsonl({"type": "assistant", "message": {"content": [call]}}))
    assert evidence(found) == [("assistant", f"Bash\ncommand: {rest}")]
    assert exchange("Bash", {"command": command}) == [False, False]


def shown_by_each_client(command, output):
    """What is evidence of one command and its output, in each client's own wrapping."""
    result = json.dumps({"wall_time_seconds": 0.1, "exit_code": 0, "output": output}, separators=(",", ":"))
    script = f"text(await tools.exec_command({{cmd: {json.dumps(command)}}}))"
    response = {"id": "c", "name": "run_shell_command", "response": {"output": f"Output: {output}"}}
    files = {
        "claude-code": [
            user(f"<bash-input>{command}</bash-input>"),
            user(f"<bash-stdout>{output}</bash-stdout>"),
        ],
        "codex": [
            {"type": "custom_tool_call", "name": "exec", "call_id": "c", "input": script},
            {"type": "custom_tool_call_output", "call_id": "c", "output": [{"text": result}]},
        ],
        "pi": [
            {"type": "message", "message": {"role": "bashExecution", "command": command, "output": output}}
        ],
        "gemini": [
            {
                "type": "gemini",
                "toolCalls": [
                    {"id": "c", "args": {"command": command}, "result": [{"functionResponse": response}]}
                ],
            }
        ],
    }
    return [
        [text for _, text in evidence(checked_scan(name, jsonl(*records)))] for name, records in files.items()
    ]


def test_what_memkit_really_prints_is_cut_from_the_output_of_a_compound_command(machine):
    shop = machine.repository("shop")
    Chat(machine).user("The walrus has a tusk.").assistant("A second walrus came.")
    machine.run("record", "Feed the walrus", cwd=shop)
    before, after = "3 passed\n" * 100, "built it\n" * 100
    for words in (
        "recall walrus",
        "recall --json walrus",
        "recall --json narwhal",
        "recall narwhal",
        "brief",
        "search walrus",
    ):
        printed = machine.run(*words.split(), cwd=shop).stdout
        # Nothing marks the end of a list of events.
        kept = before + after if words.startswith("recall") else before
        for call, output in shown_by_each_client(f"pytest; memkit {words}; make", before + printed + after):
            assert "pytest; make" in call and "memkit" not in call
            assert output == kept.strip(), words
        assert all(len(shown) == 1 for shown in shown_by_each_client(f"memkit {words}; make", printed))
    hits = machine.run("recall", "walrus").stdout
    cut_short = f"{before}… 90 characters truncated …{hits[hits.index('walrus') :]}"
    assert all(len(shown) == 1 for shown in shown_by_each_client("pytest; memkit recall walrus", cut_short))
