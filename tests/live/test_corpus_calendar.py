"""Public sample calendars, through the tools. $HEARTHGATE_CORPUS names the folder that holds pim/ics."""

import json
import os
from pathlib import Path

from harness.calendars import all_events, in_utc, serving


def test_every_sample_calendar_gives_its_expected_occurrences(tmp_path: Path) -> None:
    files = sorted(Path(os.environ["HEARTHGATE_CORPUS"], "pim/ics").resolve().glob("*.ics"))
    assert files
    samples = {f"c{n}": (file, json.loads(file.with_suffix(".json").read_text())) for n, file in enumerate(files)}
    wrong = {}
    for zone in {expected["time_zone"] for _, expected in samples.values()}:
        here = {name: sample for name, sample in samples.items() if sample[1]["time_zone"] == zone}
        accounts = [
            {"name": name, "provider": "ical", "realm": "family", "path": str(file)} for name, (file, _) in here.items()
        ]
        with serving(tmp_path, *accounts, zone=zone) as gate:
            for name, (file, expected) in here.items():
                events = all_events(gate.agent(), account=name, **expected["window"])
                found = sorted(
                    (in_utc(it["start"]), in_utc(it["end"]), it["uid"], it["title"].split(), it["cancelled"])
                    for it in events
                )
                wanted = sorted(
                    (it["start"], it["end"], it["uid"], it["summary"].split(), it.get("cancelled", False))
                    for it in expected["occurrences"]
                )
                if found != wanted:
                    wrong[file.name] = [it for it in found + wanted if (it in found) != (it in wanted)][:4]
                for event in events[:1] + events[-1:]:
                    assert gate.agent().call("get_event", id=event["id"]).items() >= event.items()
    assert wrong == {}
