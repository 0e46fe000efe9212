"""What callers often say and seldom type: numbers, dates, addresses and spelt names. A bar is a pause."""

import random
import re
import string

# Each {name} is drawn from the choices in its rule. d is a digit, L a letter, and N an unknown name.
_GRAMMAR = """
turn = {phone_is} {phone}; {phone}; {phone}; {date_is} {date}; {date}; {address_is} {address}; {address};
    {name_is} {name}; {name_is} {name} {name}; {name_is} {name} {name};
    {name_is} {name} {name}; {name_is} {name} {name}| {spelt_as} {spelt}; {name} {name},
    {spelt_as} {spelt}| {spelt}; {email_is} {email}; {email}; {code_is} {code}; {name_is} {name} {name}| and
    {phone_is} {phone}; {name_is} {name} {name}| and {date_is} {date}; {phone_is} {phone}| and {email_is}
    {email}; {when_is} {when}; {when}; {spelt}; {spelt}; {spelt}; {code}; {code}; {house}; {house}; {name};
    {name} {name}; {street}
is = is; is; is|; is uh|; would be; is going to be
it_is = it's; it's; it is; that's; that would be; it's uh|; you can use
phone_is = my number {is}; my phone number {is}; the number {is}; {it_is}; {it_is}; my cell {is}; you can
    reach me at; the best number {is}; my contact number {is}; you can call me on
phone = ddd| ddd| dddd; ddd| ddd| dddd; ddd| ddd| dddd; ddd| ddd| dddd; area code ddd| ddd| dddd; ddd| dddd;
    ddd| dddd; ddd| ddd| dd| dd; d ddd| ddd| dddd; ddddd| ddd| ddd; ddddd| ddddd; plus dd| dddd| ddd| ddd
date_is = my date of birth {is}; my birthday {is}; i was born on; {it_is}; the date {is}
date = {month} {day}| dddd; {month} {day}| dddd; the {day} of {month}| dddd; {day} {month}| dddd; dd| dd|
    dddd; {month} {day}; {month} dd| dddd
month = january; february; march; april; may; june; july; august; september; october; november; december
day = dth; ddth; ddth
when_is = how about; let's do; can we do; maybe; i'm free; i'd prefer; let's say; probably; do you have
when = {weekday}| {time}; {weekday}; {weekday} {part}; {weekday}| {month} {day}| {time}; {month} {day}|
    {time}; {weekday} or {weekday}; {weekday} {part}| {time}
weekday = monday; tuesday; wednesday; thursday; friday; saturday; sunday; tomorrow; next week; next monday
part = morning; afternoon; evening
time = at d pm; at dd am; around d; at ddd; at d o'clock; after d pm; at ddd pm; in the {part}
address_is = my address {is}; the address {is}; {it_is}; i live at; i'm at; send it to; we're at
address = {street}; {street}| {town}; {street}| {town}| ddddd; {street}| apartment {flat}| {town}| ddddd;
    {street}| apartment {flat}; {street}| in {town}; {street}| {town}| and the zip code {is} ddddd
street = {house}| {name} {road}; {house} {name} {road}; {house} {side} {name} {road}; {house} main street
house = dd; ddd; ddd; dddd
flat = d; dd; ddd; d L
side = north; south; east; west
road = street; street; avenue; road; drive; lane; boulevard; court; way; place
town = {name}| {state}; {name}| {state}; {name}; new york; san francisco| california; chicago| illinois
state = california; texas; florida; new york; ohio; washington; georgia; new jersey; colorado; oregon
name_is = my name {is}; my name {is}; my full name {is}; {it_is}; this is; i'm; the name {is}; it's under
name = N; N; N; john; smith; david; james; maria; michael; sarah; lee; park; brown; oak
spelt_as = that's; spelled; that's spelled; it's; last name {is};
spelt = LLLL; LLLLL; LLL| LLL; LL| LLL; LLLL| LLL; L as in N| LLLL; LLL| LL| LLL; LLLLLL; LLLLLLL; LLLLL|
    LLLL; LLL
email_is = my email {is}; my email address {is}; {it_is}; the email {is}; you can send it to
email = {mailbox}| at {host} dot com; {mailbox}| at {host}| dot com; {mailbox}| at N dot org
mailbox = {name}; {name} dot {name}; {name} {name}| dd; {spelt}; L {name} dddd; {spelt}| dd
host = gmail; gmail; yahoo; hotmail; outlook; N
code_is = my order number {is}; the account number {is}; the confirmation number {is}; {it_is}; my zip code
    {is}; the code {is}; my member id {is}; the reference {is}
code = ddddd; ddd| ddd; dddd| dddd; LL| dddd; LLL| ddd| L; LL| ddd| ddd; dddd
"""
_RULES = (rule.split(" = ") for rule in _GRAMMAR.replace("\n    ", " ").strip().splitlines())
_CHOICES = {name: [choice.strip() for choice in choices.split(";")] for name, choices in _RULES}
_SLOT = re.compile(r"\{(\w+)\}")


def made_up_text(rng: random.Random) -> str:
    text = "{turn}"
    while _SLOT.search(text):
        text = _SLOT.sub(lambda slot: rng.choice(_CHOICES[slot[1]]), text)
    text = re.sub(r"\bd+(?=\b|th\b)", lambda run: "5" * len(run[0]), text)
    text = re.sub("L", lambda _: f"{rng.choice(string.ascii_lowercase + 'aei')} ", text)
    return re.sub("N", lambda _: "".join(rng.choices(string.ascii_lowercase, k=8)), text)
