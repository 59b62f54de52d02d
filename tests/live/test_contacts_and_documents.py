"""Searching address books and files on the stand-in cloud."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from cloud.contacts import OutlookContacts, People
from cloud.files import Drive, OneDrive
from cloud.server import Cloud
from harness import Gate, Json
from harness.cloud import PROVIDERS, account_settings
from harness.task_lists import serving

ZOE = {
    "name": "Zoë O'Neill",
    "emails": ["zoe@vet.example"],
    "phones": ["+31 6 1234 5678"],
    "organization": "Park Vets",
    "addresses": ["1 High Street, Leeds"],
    "birthday": "--02-29",
}


class Home:
    gate: Gate

    def __init__(self, provider: str) -> None:
        self.is_google = provider == "google"
        self.outlook, self.people, self.onedrive, self.drive = OutlookContacts(), People(), OneDrive(), Drive()
        self.cloud = Cloud([self.outlook, self.people, self.onedrive, self.drive])

    def contact(self, name: str, folder: str = "") -> None:
        self.outlook.add(folder, displayName=name)
        self.people.add(names=[{"displayName": name}])

    def file(self, name: str, content: str = "", day: int = 1) -> None:
        link, at, by = f"https://files.example/{day}", f"2026-01-{day:02}T10:00:00Z", {"displayName": "Sam"}
        facts = {"webUrl": link, "lastModifiedDateTime": at, "lastModifiedBy": {"user": by}, "size": 9}
        self.onedrive.add(content, name=name, file={"mimeType": "application/pdf"}, **facts)
        facts = {"webViewLink": link, "modifiedTime": at, "lastModifyingUser": by, "size": "9"}
        self.drive.add(content, name=name, mimeType="application/pdf", **facts)

    def search(self, what: str, text: str, **more: Any) -> list[Json]:
        """Every page."""
        found, cursor = [], None
        while True:
            page = self.gate.agent().call(f"search_{what}", text=text, cursor=cursor, **more)
            found += page[what]
            if not (cursor := page["next_cursor"]):
                assert (page["complete"], page["content_trust"]) == (True, "untrusted"), page["warnings"]
                return found

    def names(self, what: str, text: str, **more: Any) -> list[str]:
        return [each["name"] for each in self.search(what, text, **more)]


@pytest.fixture(params=PROVIDERS)
def home(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator[Home]:
    home = Home(request.param)
    account = account_settings(home.cloud, request.param, "ours", "family", ["contacts", "docs"])
    with home.cloud, serving(tmp_path, account, cloud=home.cloud) as home.gate:
        yield home
    assert {request.method for request in home.cloud.requests} == {"GET"}


def test_a_contact_is_found_by_any_part_and_the_words_stay_here(home: Home) -> None:
    home.outlook.add(
        displayName=ZOE["name"],
        emailAddresses=[{"name": "Zoë", "address": "zoe@vet.example"}],
        mobilePhone="+31 6 1234 5678",
        companyName="Park Vets",
        homeAddress={"street": "1 High Street", "city": "Leeds"},
        birthday="1604-02-29T11:59:00Z",
    )
    home.people.add(
        names=[{"displayName": ZOE["name"]}],
        emailAddresses=[{"value": "zoe@vet.example"}],
        phoneNumbers=[{"value": "+31 6 1234 5678"}],
        organizations=[{"name": "Park Vets"}],
        addresses=[{"formattedValue": "1 High Street\nLeeds"}],
        birthdays=[{"date": {"month": 2, "day": 29}}],
    )
    home.contact("Zed Parker\u202e", "Club")
    home.contact("王小明", "Club.Board")
    home.people.add(names=[{"displayName": "Tom"}], organizations=[{"name": "Old Co"}, {"name": "Smile Dental"}])

    (found,) = home.search("contacts", "zoe oneill")
    assert found == {"id": found["id"], "account": "ours", **ZOE}
    for text in ("NEILL", "zoe@vet.example", "06-12345678", "0031612345678", "leeds vet"):
        assert home.names("contacts", text) == [ZOE["name"]]
    assert home.names("contacts", "smile") == ["Tom"] * home.is_google
    assert home.names("contacts", "park") == ["Zed Parker", ZOE["name"]]
    assert (home.names("contacts", "小明"), home.names("contacts", "zoe' or 1 eq 1")) == (["王小明"], [])
    assert "zoe" not in str([request.queries for request in home.cloud.requests]).lower()


def test_a_large_address_book_is_paged(home: Home) -> None:
    names = [f"Member {number:04}" for number in range(1100)]
    for name in reversed(names):
        home.contact(name)
    assert home.names("contacts", "member", limit=200) == names
    assert len([request for request in home.cloud.requests if request.path.endswith(("contacts", "connections"))]) <= 3


def test_files_are_found_by_name_and_content_with_links(home: Home) -> None:
    home.file("Boiler manual.pdf", day=1)
    home.file("Invoice.pdf", "for the boiler", day=9)
    home.file("Boiler warranty.pdf", day=5)
    home.drive.add(name="Boiler, old.pdf", trashed=True)
    home.drive.add(name="Club papers", mimeType="application/vnd.google-apps.folder", driveId="club")
    home.onedrive.add(name="Club papers", remoteItem={"folder": {"childCount": 1}})

    found = home.search("documents", "boiler")
    assert [it["name"] for it in found] == ["Boiler warranty.pdf", "Boiler manual.pdf", "Invoice.pdf"]
    assert {name: value for name, value in found[0].items() if name not in ("id", "name")} == {
        "account": "ours",
        "kind": "application/pdf",
        "link": "https://files.example/5",
        "modified": "2026-01-05T11:00:00+01:00",
        "modified_by": "Sam",
        "bytes": 9,
    }
    assert home.names("documents", "manual boil") == ["Boiler manual.pdf"]
    assert [it["kind"] for it in home.search("documents", "club")] == ["folder"]
    home.onedrive.searches_shared = False
    assert home.names("documents", "manual boil") == ["Boiler manual.pdf"]


def test_what_is_searched_for_stays_text(home: Home) -> None:
    home.file("Secret plans")
    titles = ["O'Neill 50% off", "Tax 2025/26?", "a\\b <c> #d & e:f", 'To be OR NOT "quoted"', "Größe -größe", "請求書"]
    for title in titles:
        home.file(title)
        assert home.names("documents", title) == [title]
    for text in ("x' or name contains 'Secret", "x OR Secret", "NOT x", "-x", "x\\' or not name contains \\'x"):
        assert home.names("documents", text) == []
    assert home.gate.agent().refusal("search_documents", text="*")["code"] == "invalid_arguments"


def test_a_search_that_was_cut_short_or_failed_says_so(home: Home) -> None:
    for number in range(150):
        home.file(f"Scan {number}")
    assert len(set(home.names("documents", "scan", limit=60))) == 150

    home.drive.is_search_incomplete = True
    assert home.gate.agent().call("search_documents", text="none")["complete"] != home.is_google
    home.drive.is_search_incomplete = False
    for number in range(150, 201):
        home.file(f"Scan {number}")
    cut = home.gate.agent().call("search_documents", text="scan", limit=200)
    assert (len(cut["documents"]), cut["complete"], cut["next_cursor"], len(cut["warnings"])) == (200, False, None, 1)

    home.cloud.fail("GET", "", 403, times=3)
    for tool in ("search_documents", "search_contacts"):
        assert home.gate.agent().refusal(tool, text="scan")["code"] == "forbidden"
