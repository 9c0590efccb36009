from support.history import Chat


def test_the_demo_finds_verifies_and_outlives_a_transcript_and_touches_nothing_of_the_users(machine):
    Chat(machine).user("my own money words")
    before = sorted(machine.home.rglob("*"))
    shown = machine.run("demo", env={"MEMKIT_STORE": str(machine.store)}).stdout
    assert shown.index("inspection: verified") < shown.index("$ rm ") < shown.rindex("archived")
    assert "round only once" in shown.partition("$ rm ")[2]
    assert "with no floats at all" in shown.partition("$ memkit why cart.py:3")[2]
    assert "my own" not in shown
    assert sorted(machine.home.rglob("*")) == before
