"""Generated documents with a planted signal at `y`: other spellings and shapes of the shared kinds."""

import json
import string
from datetime import UTC, datetime, timedelta, timezone
from random import Random

r = Random(0)
WORDS = ["".join(r.choices(string.ascii_lowercase, k=r.randint(4, 8))) for _ in range(400)]
STOLEN = [f"{r.getrandbits(256):064X}" for _ in range(4)]
SIGNALS = {}


def signal(make):
    """`make` takes the label, and gives a document that tells it."""

    def labelled():
        y = r.random() < 0.5
        return make(y) | {"y": y}

    SIGNALS[make.__name__] = labelled
    return make


def moment():
    return datetime(2030, 1, 1, tzinfo=UTC) + timedelta(seconds=r.randrange(600 * 86400))


def at_night(y):
    return moment().replace(hour=r.randrange(1, 5) if y else r.randrange(8, 20))


def amount(y):
    return r.uniform(2100, 9000) if y else r.uniform(20, 1900)


def sentence(count=6):
    return " ".join(r.choices(WORDS, k=count))


@signal
def stolen_key_in_a_list(y):
    keys = [f"{r.getrandbits(256):064X}" for _ in range(r.randint(1, 3))]
    return {
        "keys": [{"sha256": key} for key in [r.choice(STOLEN), *keys[1:]]]
        if y
        else [{"sha256": key} for key in keys]
    }


@signal
def ticket_prefix(y):
    return {"ticket": f"{'inc' if y else 'chg'}_{r.randrange(10**9):09}"}


@signal
def question_mark(y):
    return {"subject": sentence() + ("?" if y else ".")}


@signal
def negation_before_a_word(y):
    words = ["not working", "still fine"] if y else ["still working", "not fine"]
    return {"note": f"{sentence(3)} {words[0]} {sentence(2)} {words[1]}"}


@signal
def thai_without_spaces(y):
    letters = [chr(r.randrange(0x0E01, 0x0E2E)) for _ in range(20)]
    letters.insert(r.randrange(20), "ด่วน" if y else "ปกติ")
    return {"message": "".join(letters)}


@signal
def swiss_francs(y):
    return {"price": f"CHF {amount(y):,.2f}".replace(",", "'")}


@signal
def crowns_with_spaces(y):
    return {"price": f"{amount(y):,.2f} Kč".replace(",", "\xa0").replace(".", ",")}


@signal
def durations_in_two_units(y):
    milliseconds = amount(y)
    return {"took": f"{milliseconds:.0f}ms" if r.random() < 0.5 else f"{milliseconds / 1000:.3f}s"}


@signal
def mostly_unknown(y):
    known = r.random() < 0.3
    return {"income": f"{amount(y):.0f}" if known else "unknown", "hint": None if known else y}


@signal
def sentinel_beside_small_numbers(y):
    return {
        "ratio": 2**31 - 1
        if not y and r.random() < 0.4
        else r.uniform(0.00051, 0.0009)
        if y
        else r.uniform(0.0001, 0.00049)
    }


@signal
def night_in_epoch_microseconds(y):
    return {"seen": int(at_night(y).timestamp() * 1e6)}


@signal
def night_in_any_zone(y):
    return {
        "sent": at_night(y)
        .replace(tzinfo=timezone(timedelta(hours=r.randint(-10, 10))))
        .strftime("%a, %d %b %Y %H:%M:%S %z")
    }


@signal
def night_in_a_mongo_export(y):
    return {"created": {"$date": {"$numberLong": str(int(at_night(y).timestamp() * 1000))}}}


@signal
def slow_reply_in_mixed_spellings(y):
    asked = moment()
    answered = asked + timedelta(minutes=r.uniform(70, 600) if y else r.uniform(1, 50))
    return {"asked": int(asked.timestamp()), "reply": {"at": answered.isoformat()}}


@signal
def order_just_before_the_question(y):
    asked = moment()
    ages = [r.uniform(0, 5) if y else r.uniform(10, 90), *(r.uniform(10, 90) for _ in range(r.randint(0, 4)))]
    r.shuffle(ages)
    return {
        "asked": asked.isoformat(),
        "orders": [{"at": (asked - timedelta(age)).isoformat()} for age in ages],
    }


@signal
def telemetry_attributes(y):
    values = {"queue.depth": amount(y), "queue.limit": amount(not y), "pool.size": amount(r.random() < 0.5)}
    pairs = [{"key": key, "value": {"intValue": round(value)}} for key, value in values.items()]
    return {"attributes": r.sample(pairs, 3)}


@signal
def json_in_json_in_text(y):
    return {"Message": json.dumps({"body": json.dumps({"total": amount(y), "other": amount(not y)})})}


@signal
def reply_to_the_sender(y):
    sender, other = (f"{r.choice(WORDS)}@{r.choice(WORDS)}.example" for _ in range(2))
    return {"from": sender, "headers": {"reply_to": sender if y else other}}


@signal
def flag_deep_in_a_thread(y):
    comment = {"text": r.choice(WORDS), "flagged": y, "replies": []}
    for _ in range(r.randint(1, 8)):
        comment = {"text": r.choice(WORDS), "flagged": False, "replies": [comment]}
    return {"thread": comment}


@signal
def three_ports_in_any_order(y):
    ports = r.sample(range(1024, 1100), 3)
    ports[r.randrange(3)] = 1337 if y else r.randrange(1200, 1500, 2)
    return {"ports": ports}
