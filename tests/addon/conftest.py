"""One Home Assistant and one stand-in Supervisor. Every test gets the add-on newly installed."""

from collections.abc import Iterator

import pytest

pytest.register_assert_rewrite("harness", "panel", "supervised")

from harness import House  # noqa: E402
from panel import Panel  # noqa: E402
from supervised import Addon, Assist  # noqa: E402


@pytest.fixture(scope="session")
def house() -> House:
    return House()


@pytest.fixture(scope="session")
def supervisor(house: House) -> Iterator[Addon]:
    with Addon.supervised(house) as addon:
        yield addon


@pytest.fixture
def installed(supervisor: Addon, assist: Assist) -> Iterator[Addon]:
    """Not started yet."""
    yield supervisor
    supervisor.act("stop")
    log, status = supervisor.log(), supervisor.status()
    print(log)  # pytest shows it if the test fails
    supervisor.act("reinstall")
    assist.dismiss_offers()
    assert status["refused"] == [], "it made calls that its manifest does not allow"
    for secret in ("panicked", "hg_", status["token"]):
        assert secret not in log


@pytest.fixture
def addon(installed: Addon) -> Addon:
    installed.start()
    return installed


@pytest.fixture(scope="session")
def assist(house: House) -> Assist:
    return Assist(house)


@pytest.fixture
def owner(addon: Addon, house: House) -> Panel:
    """The panel as Home Assistant's owner sees it, after they have made themselves an approver."""
    panel = Panel.through_ingress(addon, house, house.token)
    panel.make_approver(panel.user)
    return panel
