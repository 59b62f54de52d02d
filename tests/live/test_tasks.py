"""One suite for every provider of to-do lists, through the tools."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from harness import Gate, Json
from harness.calendars import Collection
from harness.cloud import PROVIDERS
from harness.task_lists import CloudList, DavList, Item, TaskList, entity_list, serving

ERRANDS = {"list": "errands"}


class Home(NamedTuple):
    gate: Gate
    stored: TaskList

    def tasks(self, **arguments: Any) -> list[Json]:
        page = self.gate.agent("both").call("list_tasks", **ERRANDS, **arguments)
        assert (page["complete"], page["content_trust"], page["lists"]) == (True, "untrusted", ["Errands"])
        return list(page["tasks"])

    def titles(self, **arguments: Any) -> list[str]:
        return [task["title"] for task in self.tasks(**arguments)]

    def done(self, tool: str, **arguments: Any) -> Json:
        receipt = self.gate.write(tool, self.gate.agent("both"), **arguments)
        assert receipt["status"] == "done", receipt
        return dict(receipt["results"][0]["observed"])


@pytest.fixture(params=["radicale", "xandikos", "home_assistant", *PROVIDERS])
def home(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator[Home]:
    with ExitStack() as running:
        stored: TaskList
        if request.param == "home_assistant":
            house, serve = request.getfixturevalue("house"), request.getfixturevalue("serve")
            stored = running.enter_context(entity_list(house, "local_todo", "todo.errands", todo_list_name="Errands"))
            gate = serve(accounts=[stored.account], agents=[{"name": "both", "scopes": ["family"]}])
        elif request.param in PROVIDERS:
            stored = CloudList(request.param)
            gate = running.enter_context(serving(tmp_path, stored.account, cloud=running.enter_context(stored.cloud)))
        else:
            stored = DavList(Collection(request.getfixturevalue("pim"), request.param))
            gate = running.enter_context(serving(tmp_path, stored.account))
        yield Home(gate, stored)


def test_tasks_are_listed_by_due_date_filtered_and_paged(home: Home) -> None:
    assert home.tasks() == []
    tax, post = Item("Tax return", due="2030-07-01", notes="Ask the café"), Item("Post", due="2030-01-01")
    home.stored.fill("Milk", tax, Item("Apples", done=True), "bread", post)

    assert [(it["title"], it.get("due"), it.get("due_time"), it["done"], it["account"]) for it in home.tasks()] == [
        ("Post", "2030-01-01", None, False, "lists"),
        ("Tax return", "2030-07-01", None, False, "lists"),
        ("bread", None, None, False, "lists"),
        ("Milk", None, None, False, "lists"),
    ]
    assert home.titles(done=True) == ["Apples"]
    assert home.titles(due_by="2030-06-30") == ["Post"]
    assert [it["notes"] for it in home.tasks(text="CAFE tax")] == ["Ask the café"]

    agent = home.gate.agent("both")
    first = agent.call("list_tasks", **ERRANDS, limit=2)
    home.stored.put(Item("Earlier", due="2029-01-01"))
    assert (first["complete"], home.titles(cursor=first["next_cursor"])) == (False, ["bread", "Milk"])
    assert agent.refusal("list_tasks", **ERRANDS, done=True, cursor=first["next_cursor"])["code"] == "invalid_arguments"


def test_a_task_is_added_ticked_off_and_reopened_only_after_a_yes(home: Home) -> None:
    item = Item('Bread; "rye", 2 <b>löaves</b> & O\'Neill\\n 🍞', False, "2030-03-31", "Sliced,\nnot toasted")
    new = {**ERRANDS, "title": item.title, "due": item.due, "notes": item.notes}
    agent = home.gate.agent("both")
    proposal = agent.propose("add_task", **new)
    assert proposal["preview"].splitlines() == [
        f'Add "{item.title}" to the list "Errands" (lists).',
        "Due: Sunday 31 March 2030",
        "> Sliced,",
        "> not toasted",
    ]
    home.gate.decide(proposal, "deny")
    assert home.stored.items() == []

    added = home.done("add_task", **new)
    assert (added["state"], added["due"], added["id"]) == ("added", item.due, home.tasks()[0]["id"])
    assert agent.call("add_task", **new)["status"] == "done"
    assert home.stored.items() == [item]

    # The last tick is the same call as the first, and yet no repeat.
    for reopen, state in [(None, "completed"), (True, "reopened"), (None, "completed")]:
        assert home.done("complete_task", id=added["id"], reopen=reopen)["state"] == state
        assert home.stored.items() == [item._replace(done=not reopen)]
    assert (home.titles(), home.titles(done=True)) == ([], [item.title])


def test_a_task_is_ticked_off_by_its_title(home: Home) -> None:
    home.stored.fill("Milk", "Oat milk", "Red apples", "Green apples", "Tea", "Tea", Item("Rice", True), "Rice cakes")
    agent = home.gate.agent("both")

    assert home.done("complete_task", title="milk", list="the errands list")["title"] == "Milk"
    assert home.done("complete_task", title="red", account="lists")["title"] == "Red apples"
    assert agent.refusal("complete_task", title="tea", account="other")["code"] == "not_found"
    home.done("complete_task", title="tea")
    assert home.titles() == ["Green apples", "Oat milk", "Rice cakes", "Tea"]

    assert "already ticked off" in agent.refusal("complete_task", title="rice")["message"]
    assert agent.refusal("complete_task", title="ice")["code"] == "not_found"
    home.done("complete_task", title="Red apples", reopen=True)
    several = agent.refusal("complete_task", title="apples")
    assert (several["code"], len(several["candidates"])) == ("ambiguous", 2)
    assert home.done("complete_task", id=several["candidates"][0]["id"])["title"] == "Green apples"
    assert "It is on that list already." in agent.propose("add_task", **ERRANDS, title="oat milk")["preview"]


def test_a_title_that_is_on_the_list_again_is_no_repeat(home: Home) -> None:
    for _ in range(2):
        home.stored.fill("Egg")
        home.done("complete_task", title="Egg")
        assert home.titles() == []
        assert home.gate.agent("both").call("complete_task", title="Egg")["repeated"]

    steps = [{"tool": "add_task", **ERRANDS, "title": "Bins", "due": f"2030-04-0{day}"} for day in (1, 8)]
    assert home.gate.write("run_actions", home.gate.agent("both"), actions=steps)["status"] == "done"
    assert home.titles() == ["Bins", "Bins"]


def test_what_changed_since_the_preview_is_not_written(home: Home) -> None:
    home.stored.fill("Call the bank")
    agent = home.gate.agent("both")
    calls = {"complete_task": {"title": "Call the bank"}, "add_task": {**ERRANDS, "title": "Eggs"}}
    tokens = {tool: home.gate.approve(agent.propose(tool, **arguments)) for tool, arguments in calls.items()}
    home.stored.rename("Call the bank", "Sell the house")
    home.stored.fill("eggs")

    for tool, arguments in calls.items():
        assert agent.refusal(tool, **arguments, confirmation_token=tokens[tool])["code"] == "conflict"
    assert home.stored.items() == [Item("Sell the house"), Item("eggs")]


def test_a_batch_adds_several_and_undo_takes_each_change_back(home: Home) -> None:
    home.stored.fill("Milk")
    agent = home.gate.agent("both")
    steps = [{"tool": "add_task", "arguments": {**ERRANDS, "title": title}} for title in ("Eggs", "Jam")]
    steps.append({"tool": "complete_task", "arguments": {"title": "milk"}})
    assert home.gate.write("run_actions", agent, actions=steps)["status"] == "done"
    assert home.stored.items() == [Item("Eggs"), Item("Jam"), Item("Milk", done=True)]

    assert home.gate.write("undo_action", agent)["status"] == "done"
    assert home.stored.items() == [Item("Milk")]
    assert home.done("add_task", **ERRANDS, title="Jam")["state"] == "added"
