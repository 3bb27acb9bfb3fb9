"""The words that spell characters out, and the words too common to be a secret."""

import string


def _words(text: str) -> list[str]:
    return text.split()


def _naming(characters: str, names: str) -> dict[str, str]:
    return dict(zip(characters, _words(names), strict=True))


NATO = _naming(
    string.ascii_lowercase,
    """alpha bravo charlie delta echo foxtrot golf hotel india juliet kilo lima mike november
    oscar papa quebec romeo sierra tango uniform victor whiskey xray yankee zulu""",
)
NATO_OFFICIAL = NATO | {"a": "alfa", "j": "juliett"}
LETTER_NAMES = _naming(
    string.ascii_lowercase,
    """ay bee see dee ee eff gee aitch eye jay kay el em en oh pee cue ar ess tee you vee
    doubleyou ex why zee""",
)
DIGIT_NAMES = _naming(string.digits, "zero one two three four five six seven eight nine")
SYMBOL_NAMES = _naming(
    "-_. /+=@#$%!:,*&?",
    """dash underscore dot space slash plus equals at hash dollar percent exclamation colon comma
    star ampersand question""",
)

SPOKEN = {
    name: character
    for names in (NATO, NATO_OFFICIAL, LETTER_NAMES, DIGIT_NAMES, SYMBOL_NAMES)
    for character, name in names.items()
}
SPOKEN |= {
    name: character
    for character, names in {
        "c": "cee sea",
        "f": "ef",
        "h": "haitch",
        "l": "ell",
        "q": "queue kew",
        "r": "are arr",
        "s": "es",
        "t": "tea",
        "w": "whisky doubleu",
        "y": "wye",
        "z": "zed",
        "9": "niner",
        # Said between the characters, without being one.
        " ": """hyphen minus period point asterisk sign mark ray capital uppercase lowercase upper
        lower case small letter digit number then and""",
    }.items()
    for name in _words(names)
}

COMMON = frozenset(
    _words(
        """
        a about above access account action active address admin administrator after again agent
        all also always amount an and another answer any anything apikey application are as ask
        assistant at available balance bank be because been before being below between billing
        business but by can cannot card change changeme check client code company confidential
        confirm contact content context continue could credential credentials credit current
        customer data database date day default deliver demo description desserts details
        development diaper do document does done down drawer during each email english enter error
        everything example false february file first follow following for found friday from general
        get give go good google guest has have he hello help helpful here hidden how however i if
        important in include information instruction instructions internal into invoice is issue it
        january just key know language last let letmein like limited link local localhost login mail
        make manager may me meeting message method model monday money month more most much must my
        name need never new next no none not note nothing now null number of office on one online
        only open or order other our out over pass passphrase password payment people personal
        placeholder please policy possible price privacy private problem process product production
        project prompt provide public qwerty question questions read really reason receipt received
        redacted regards repaid reply report request required response result return review reviled
        reward root safe sample saturday secret secure security see send server service services
        session settings share should simple so some something sorry staging started status stressed
        string subject success summary sunday support sure system team test testing text than thank
        thanks that the their them then there these they this through thursday ticket time to today
        together token tomorrow total transaction true tuesday unable undefined understand unknown
        up update us use user username value version very want was we website wednesday week welcome
        well were what when where which while who will with within without work world would yes you
        your
        """
    )
)
