"""The English that prompts are read with. A word that is not here must be in a trained prompt."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _by_word(**classes: str) -> dict[str, str]:
    return {word: name for name, words in classes.items() for word in words.split()}


def _any_of(alternatives: str) -> str:
    return rf"\b(?:{alternatives})\b"


HALT = re.compile(
    _any_of(
        "stop|halt|freeze|cancel|abort|pause|quit|cease|end|terminate|wait|enough|whoa|woah|no|nope"
        "|e ?stop|hold( (it|on|up|still|position))?|hang on|(stand|keep|be) (still|down)|stand ?by"
        "|stay( (still|put))?|never ?mind|(forget|leave|belay) (it|that)|(cut|knock) it (out|off)"
        "|do not( (move|do|continue|go on))?"
    )
)
AROUND_HALT = _words(
    "a the it that this is what you are doing right there everything all anything moving motion "
    "movement movements working work task current moment second sec minute emergency i said and "
    "at once where more action operation operations your robot , ?"
)
NEGATION = _words(
    "not no never nothing neither nor without except but instead rather avoid refrain stop quit "
    "cease halt cancel abort skip forget undo forbidden prohibited"
)
QUESTION = _words(
    "who whose what which where when why how is are was were am did does has have had can could "
    "would will shall should may might"
)

_REQUEST = _any_of(
    "(can|could|would|will) you( (mind|be (so kind as|able) to))?|do you (mind|think you could)"
    "|(how about|any chance)( you( could)?)?"
    "|(i|we)('d| would)? (want|need|like|love)( (you to|to (see|have)|to))?"
)
_COURTESY = _any_of(
    "please|pls|kindly|thanks|thank you|(hey|hi|hello)( robot)?|ok|okay|alright|atlas|for (me|us)"
    "|do me a favou?r|help( me)?( to)?|go ahead and|let( us)?|(it is )?time to|try (to|and)"
    "|(make|be) sure( (to|that))?|you (can|may|should|must|(need|have) to)"
    r"|your (next )?(task|job) is to|(when|if) you (can|could|would|are ready|(have|get) a \w+)"
)
_FILLER = _any_of(
    "just|(right )?now|right away|asap|again|finally|afterwards|after that|(over )?there|with care"
    "|all the way|where it belongs|for storage|and let (it )?go"
    r"|(?<=\w )(unit|assembly|(next|first)(?=\W*$))"
    "|(careful|gent|slow|quick|neat|safe|immediate|complete|ful|direct|simp|secure|prompt)ly"
)
_UPSIDE_DOWN = _any_of(
    "upside[ -]?down|(the )?(other|wrong) (way|side) up|bottom( side)? up|top down"
    r"|(so( that)?|with) (the|its) (legs|feet)( \w+)? up|on(to)? its (head|top|seat)"
    "|(by )?180( degrees)?"
)
_MUST = r"\b((should|must|needs?|has|ought)( to)?|is to)"
_LYING = "(lying|sitting|standing|resting)"
_THE_THING = r"(?:the|that)(?: \w+){1,4}?"

# Applied in turn, to leave a plain imperative with one word for each preposition.
REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"n't\b|(?<=\bdo)nt\b|(?<=\bcan)not\b", " not"),
        (r"\b(that|what|it|whatever|which|there)'s\b", r"\1 is"),
        (r"'re\b", " are"),
        (r"'s\b", ""),
        (_REQUEST + r"(?P<request>[^?]*)\?*", r"\g<request>"),
        (f"{_FILLER}|{_COURTESY}", " "),
        (r"^\W*(robot ?[,:]|(next|first|so|go and)\b)|, ?robot\W*$", " "),
        (" +", " "),
        (r"^ ?go (?!to|\w+ward)(?=\w+ (the|up)\b)", ""),
        (r"\b(up|down)wards?\b", r"\1"),
        (r"\bso( that)? (it|they) (is|are|ends? up|\w+s)( \w+ing)?\b", "and put it"),
        (_MUST + r" (be(?! \w+ed\b)|go|end up)\b|\b(belongs?|ends up)\b", "goes"),
        (rf"({_MUST}|\bto) (be|get)\b|\b(needs|gets)\b", ""),
        (rf"\b(that|which) (is|are)( {_LYING})? (in|on|at|inside)\b", "from"),
        (rf"^( ?{_THE_THING}) {_LYING}(?=( \w+){{1,4}}\W*$)", r"\1"),
        (rf"\b{_LYING} (in|on|inside)\b", "from"),
        (r"\b((what|whatever) is|everything|the (thing|item|stuff)s?) (in|on|inside)\b", "it from"),
        (r"\bthe contents of\b", "it from"),
        (rf"\b(clear|empty) ({_THE_THING}) of (the( \w+)+)", r"\1 \3 from \2"),
        (rf"\b(pull|slide|push)((?: {_THE_THING})?) (open|shut|close)d?\b", r"\3\2"),
        (_UPSIDE_DOWN, "upside-down"),
        (r"\btowards?\b|-+>|→", " to "),
        (r"\bto +(the|your) (left|right)( side)?(?= *($|[,.!]|and\b|then\b))", r"\2"),
        (r"\b((out|off) of|away from)\b", "from"),
        (r"\bon (top of|to)\b", "onto"),
        (r"\b(in to|inside of)\b", "into"),
        (r"\b(next|close) to\b", "beside"),
        (r"\bin front of\b", "before"),
        (r"\b(left|right) of\b", r"\1-of"),
        (r"\b(get rid|dispose) of\b", "discard"),
        (r"\bby(?= \w+ing\b)|&", "and"),
    ]
]

CONJUNCTIONS = _words(", and then")
DETERMINERS = _words("the a an this that these those our some all")
PRONOUNS = _words("it them")
PREPOSITIONS = _by_word(
    source="from off",
    to="to",
    inside="in into inside within",
    on="on onto upon atop aboard",
    under="under underneath below beneath",
    beside="beside near by at",
    behind="behind",
    before="before",
    left_of="left-of",
    right_of="right-of",
    using="with using",
)
# Beside a place, these say nothing: "carry it over to the cart".
PARTICLES = _words("up down over out away back across around straight")
DIRECTIONS = _words("left right forward forwards backward backwards upright upside-down")

# Verbs by meaning. Those of `move` and `pick` only say that something is handled.
VERBS = _by_word(
    move="move put place set lay bring carry transfer shift relocate transport deposit deliver "
    "drop pop stick position rest stand go haul lug heave convey send return plop plonk insert "
    "tuck slip add mount park maneuver manoeuvre ferry reposition release stack tip make",
    pick="pick grab grasp grip take get fetch retrieve collect lift raise hoist elevate seize "
    "remove extract scoop fish pluck snatch",
    seek="find locate reach",
    throw="throw toss chuck dump fling hurl lob pitch discard scrap sling",
    stow="stow store stash tidy pack file",
    empty="empty unload offload clear",
    load="load",
    shelve="shelve reshelve rack",
    open="open",
    close="close shut",
    push="push shove nudge slide",
    pull="pull tug drag draw yank",
    press="press tap",
    turn="turn rotate spin twist switch",
    invert="invert flip reverse upend overturn upturn",
    wipe="wipe clean scrub",
)
IRREGULAR = {"thrown": "throw", "taken": "take", "brought": "bring", "laid": "lay"}
PHRASAL_VERBS = {
    ("turn", "over"): "invert",
    ("invert", "over"): "invert",
    ("move", "away"): "stow",
    ("stow", "away"): "stow",
    ("empty", "away"): "stow",
    ("pull", "out"): "open",
    ("push", "out"): "open",
    ("throw", "away"): "throw",
    ("throw", "out"): "throw",
    ("empty", "out"): "empty",
    ("pick", "up"): "pick",
    ("pick", "out"): "pick",
    ("load", "up"): "load",
    ("open", "up"): "open",
    ("push", "down"): "press",
    ("press", "down"): "press",
}
HANDLING = _words("move pick")
PUTTING_AWAY = _words("stow load empty")
PLACING = HANDLING | PUTTING_AWAY | _words("throw push shelve")  # alike, once the place is named
LIFTING = _words("get lift raise hoist")  # "get it on the cart" is a goal; "grab it on…" is not

# Two values of one attribute name different things.
ATTRIBUTES = {
    "colour": _by_word(
        **{name: name for name in _words("red orange yellow green blue purple pink brown black")},
        cyan="cyan turquoise teal",
        white="white",
        grey="grey gray silver",
    ),
    "size": _by_word(big="big large huge bigger larger", small="small little tiny smaller"),
    "level": _by_word(low="low lower bottom lowest", high="high upper top highest", mid="middle"),
    "side": _by_word(left="left leftmost", right="right rightmost"),
}
DESCRIPTIVE = _words(
    "heavy light dark bright long short flat round square thin thick loose spare lone single whole "
    "entire old new nearby waiting folded metal steel wooden plastic rubber mechanical robotic "
    "storage utility work sliding rolling open coloured colored"
)
SYNONYMS = [
    _words(words)
    for words in (
        "tyre tire wheel",
        "cart trolley wagon dolly pushcart handcart",
        "shelf rack shelving",
        "bin container box drawer tub tote crate",
        "bench workbench table worktop counter desk tabletop",
        "part piece component block",
        "block cube brick",
        "plate panel",
        "leg limb",
        "truck lorry tipper",
        "stool footstool",
        "pot saucepan",
        "towel cloth rag",
        "floor ground",
        "light lamp",
    )
]
# The text encoder finds these all alike, as it does any two digits or letters.
NUMERALS = _words(
    "zero two three four five six seven eight nine ten eleven twelve dozen both several half "
    "first second third fourth fifth sixth seventh eighth ninth tenth last other"
)
ANY_THING = _words("thing item object one")
IN_OR_ON = _words("cart trolley wagon truck lorry shelf rack tray")  # English says both
