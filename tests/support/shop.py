"""An invented project with months of memory. Run it in a repository of a scratch home; it prints its ids."""

import json
import random
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

from memkit.store.record import Actor
from memkit.store.store import Store
from memkit.tools.common import settings
from memkit.tools.history.arguments import RecallRequest
from memkit.tools.history.recall import recall
from memkit.tools.team import authoring
from memkit.tools.team.principal import Principal
from support.journal import record_as

NOW = datetime.now(UTC).replace(hour=12, minute=0, second=0, microsecond=0)
BACKEND, FRONTEND = Actor("backend agent", "claude-code"), Actor("frontend agent", "codex")
RELEASE = Actor("release agent", "codex")

FINDING = """The double charges come from the **queue**, not from the provider. When Redis fails over, \
a job that was already taken is handed out again:

| Week | Failovers | Duplicate charges |
|---|--:|--:|
| 41 | 0 | 0 |
| 42 | 2 | 17 |

Writing the job in the same transaction as the order closes that gap:

```python
def place_order(db: Session, cart: Cart) -> Order:
    with db.begin():  # both rows, or neither
        order = db.add(Order.of(cart))
        db.add(Job("charge", key=order.id, attempts=0))
    return order
```"""
AGREEMENT = (
    "Agreed: drop Redis for payment jobs and use an outbox table in PostgreSQL. We peak at 40 jobs a second, "
    "so one database is plenty, and a customer must never be charged twice."
)
MEASURE = "On staging, four workers drain 1,900 jobs a second from the outbox, about 47 times our peak."
PRICES = "Floats lost a cent on 3 of 10,000 refunds. Keep every price as whole cents with its currency."
GUIDE = """# Payments guide

How money moves through the shop. Read this before you change `payments/`.

## Rules

1. Prices are whole cents, never floats.
2. Every charge carries the order's id as its idempotency key.
3. {jobs}

## Retries

A failed charge is retried {retries} times, and then a person is told.

```sql
SELECT * FROM jobs WHERE attempts < {retries} ORDER BY due_at;
```
{more}"""
# Stored text that must stay text. Its addresses are of the discard port on this machine.
HOSTILE = f"""tripwire <script>window.ran = 1</script>
<img src="http://127.0.0.1:9/tag" onerror="window.ran = 1">

![pixel](http://127.0.0.1:9/pixel.png) ![inline](data:image/png;base64,AAAA) [click](javascript:window.ran=1)
<javascript:window.ran=1> [cased](JaVa&#83;cript:window.ran=1) [near](//127.0.0.1:9/near) {{{{ 7 * 7 }}}}

<iframe src="http://127.0.0.1:9/frame"></iframe><style>main {{ display: none }}</style> {"wide" * 90}

unseen\U000e0073 &#xE0073; `\u200b`

[manual](https://example.com/manual "a\\" onclick=\\"window.ran = 1")

{"| column " * 30}|
{"|---" * 30}|

```html"><script>window.ran = 1</script>
</pre><b>{"long line " * 40}
```
"""
HOSTILE_TITLE = 'tripwire </title><img src=x onerror="window.ran = 1">' + "W" * 90
SECRET_BODY = "".join(["Zx81Qw", "Lm42Rt" * 5])
SECRET = "gh" + "p_" + SECRET_BODY
ROUTINE = {
    "feature": "Gift cards at checkout, Saved addresses, Order tracking page, Partial refunds, Wish lists, "
    "Stock alerts by email, Invoices as PDF, Guest checkout, Search suggestions, Delivery estimates",
    "milestone": "Checkout passes the load test, Catalogue import is automatic, Accessibility audit passed",
}


def write_conversation(name, days_ago, turns):
    """A Claude Code transcript of the current folder. A turn is a role and its content."""
    session, lines, parent = str(uuid.uuid5(uuid.NAMESPACE_URL, name)), [], None
    for number, (role, content) in enumerate(turns):
        time = NOW - timedelta(days=days_ago, hours=2) + timedelta(minutes=number)
        entry = str(uuid.uuid5(uuid.UUID(session), str(number)))
        facts = {
            "type": role,
            "uuid": entry,
            "parentUuid": parent,
            "sessionId": session,
            "cwd": str(Path.cwd()),
        }
        message = {"role": role, "content": content}
        lines.append(json.dumps(facts | {"timestamp": time.isoformat(), "message": message}) + "\n")
        parent = entry
    file = Path.home() / ".claude/projects/shop" / f"{session}.jsonl"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(lines))
    return file


def tool(command, output):
    return [
        ("assistant", [{"type": "tool_use", "id": "call", "name": "Bash", "input": {"command": command}}]),
        ("user", [{"type": "tool_result", "tool_use_id": "call", "content": output}]),
    ]


class Shop:
    def __init__(self):
        self.store, self.owner = Store(settings.store_path(None)), Principal.owner(Path.cwd())

    def locator(self, words):
        return recall(self.store, RecallRequest(words[:200].replace("\n", " "))).candidates[0].evidence_id

    def record(self, days_ago, kind, title, summary, actor=BACKEND, cites=(), **others):
        given = {"event_type": kind, "title": title, "summary": summary, "event_status": "confirmed"}
        given |= {"occurred_at": (NOW - timedelta(days=days_ago)).isoformat(), "shared_safe": True}
        if cites:
            given["source_refs"] = [{"kind": "evidence", "ref": locator} for locator in cites]
        return record_as(actor, self.store, self.owner.folder, given | others, cite_outside=True).id

    def document(self, name, text, on=None, approval=None):
        file, desk = Path(f"{name}.md"), authoring.Editor(self.store, self.owner, BACKEND)
        file.write_text(text)
        authoring.add(desk, file, {}, on)
        if approval:
            authoring.approve(desk, name, approval, None)


def add_decisions(shop):
    log = "\n".join(f"worker-{n % 4} took job charge:{8100 + n // 2} after failover" for n in range(34))
    turns = [
        ("user", "Why were some customers charged twice last week?"),
        ("assistant", "I'll compare the worker log with the provider's list of charges."),
        *tool("grep failover logs/worker.log", log),
        ("assistant", FINDING),
        ("user", AGREEMENT),
        *tool("make bench-outbox WORKERS=4", "100000 jobs in 52.6 s"),
        ("assistant", MEASURE),
    ]
    write_conversation("outbox", 9, turns)
    gone = write_conversation(
        "prices", 150, [("user", "Why is the refund report off?"), ("assistant", PRICES)]
    )
    ids = {"agreement": shop.locator(AGREEMENT)}
    ids["cents"] = shop.record(
        *(150, "decision", "Store prices as whole cents"),
        "Floats lost cents on refunds. Every amount is an integer with its currency.",
        cites=[shop.locator(PRICES)],
    )
    gone.unlink()
    ids["cron"] = shop.record(
        170, "decision", "Charge orders from a nightly cron job", "Simple, for the launch."
    )
    ids["redis"] = shop.record(
        *(120, "correction", "Run payment jobs on a Redis queue"),
        "Customers expect a receipt within a minute, which a nightly job cannot give.",
        supersedes_id=ids["cron"],
    )
    shop.record(
        12, "incident", "17 customers charged twice", "Two Redis failovers replayed jobs. All refunded."
    )
    ids["outbox"] = shop.record(
        *(9, "correction", "Move payment jobs to a PostgreSQL outbox"),
        "A Redis failover replays jobs, which charged customers twice. A job is now written in the same "
        "transaction as its order.",
        cites=[ids["agreement"], shop.locator(MEASURE)],
        supersedes_id=ids["redis"],
    )
    shop.record(
        *(64, "decision", "Render product pages on the server"),
        "The first paint on a slow phone fell from 3.1 s to 0.9 s. Only the cart needs JavaScript.",
        FRONTEND,
    )
    ids["carts"] = shop.record(16, "decision", "Keep abandoned carts for 30 days", "Long enough to remind.")
    for days_ago, length, why, actor in (
        (4, "14 days", "Addresses in old carts are personal data that we have no use for.", BACKEND),
        (3, "90 days", "A fifth of recovered carts are older than a month.", FRONTEND),
    ):
        title = f"Keep abandoned carts for {length}"
        ids[length] = shop.record(days_ago, "correction", title, why, actor, supersedes_id=ids["carts"])
    return ids


def add_routine(shop):
    chance = random.Random(7)
    for kind, titles in ROUTINE.items():
        for title in titles.split(", "):
            actor = chance.choice([BACKEND, FRONTEND])
            shop.record(chance.randint(14, 165), kind, title, "Merged, and checked on staging.", actor)
    for number, days_ago in enumerate(sorted(chance.sample(range(14, 168), 26), reverse=True)):
        shop.record(days_ago, "release", f"Release 1.{number}", "Deployed without downtime.", RELEASE)
    shop.record(
        *(1, "handoff", "Outbox is live for 10% of orders"),
        "Raise it to 100% once `jobs_lag_seconds` stays under 5 for a day, then delete the Redis worker.",
        branch="outbox",
    )
    shop.record(
        6, "handoff", "Address form needs its error states", "Postcodes are not checked yet.", FRONTEND
    )


def add_documents(shop):
    first = GUIDE.format(jobs="Payment jobs go through the Redis queue.", retries=3, more="")
    more = "\n## Refunds\n\nA refund is a job like any other.\n"
    second = GUIDE.format(jobs="Payment jobs go through the PostgreSQL outbox.", retries=5, more=more)
    shop.document("payments", first, "required", "pull request 212")
    shop.document("payments", second, approval="pull request 340")
    shop.document("releasing", "# Releasing\n\nTag `main`, and watch the error rate for ten minutes.\n")


def add_awkward_text(shop):
    escaped = SECRET.replace("_", "\\_")
    leaks = f"tripwire {SECRET} [key](https://example.com/?k={SECRET})\n```sh\necho {SECRET}\n```"
    turns = [("user", f"{HOSTILE_TITLE} {SECRET}"), ("assistant", HOSTILE), *tool(leaks, HOSTILE + leaks)]
    write_conversation("hostile", 200, [*turns, ("assistant", leaks), ("assistant", f"It was {escaped}.")])
    steps = [(("user", "assistant")[n % 2], f"Migration step number{n}.") for n in range(130)]
    dump = "".join(f"row {n} of the dump\n" for n in range(12_000))
    write_conversation("long", 201, [*steps, *tool("cat dump", dump)])
    shop.document("hostile", f"# {HOSTILE_TITLE}\n\n{HOSTILE}")
    cites = [shop.locator("tripwire pixel iframe manual column")]
    actor = Actor("<b>agent</b>", "codex")
    return {
        "hostile": shop.record(20, "decision", HOSTILE_TITLE, HOSTILE[:900], actor, cites, details=HOSTILE)
    }


def seed():
    shop = Shop()
    ids = add_decisions(shop)
    add_routine(shop)
    add_documents(shop)
    return ids | add_awkward_text(shop)


if __name__ == "__main__":
    print(json.dumps(seed()))
