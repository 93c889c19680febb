"""Patterns for the tokens of Stanford's Penn Treebank tokeniser, version 3.4.1, inferred from its output.

Where several patterns match, the longest match wins, and then the first listed. A group named `next` is lookahead: it
counts towards the length of the match, but is not part of the token.
"""

import re
from functools import cache

# Abbreviations keep their full stop. Those that may end a sentence keep it even with a letter straight after.
FINAL_ABBREVIATIONS = (
    "al|ala|apr|ariz|assn|aug|bancorp|bhd|bldg|blvd|bros|calif|co|colo|conn|corp|cos|ct|dak|dec|esq|est|etc|ext|feb|"
    "fla|fri|ga|inc|ind|intl|jan|jr|jul|jun|kan|kans|ky|ltd|mar|md|mich|minn|mo|mon|mont|neb|nev|nov|oct|okla|penn|"
    "plc|ppte|ppty|pte|ptes|pty|ptys|rd|rt|sep|sept|seq|sq|sr|sys|tel|tenn|thu|thurs|tue|tues|univ|va|vt|wed|wis|"
    "wisc|wyo"
)
STATES_IF_CAPITALISED = "ark|az|del|ill|la|mass|miss|ore|pa|tex|wash"
TITLES = (
    "adj|adm|adv|alex|assoc|asst|atty|attys|ave|brig|capt|cf|cie|cmdr|col|comdr|cpl|dept|det|dr|drs|elec|ens|ft|gen|"
    "gov|govs|hon|insp|invt|jos|lieut|lt|maj|messrs|mfg|mlle|mme|mr|mrs|ms|msgr|mt|mtg|natl|pfc|ph|pres|prof|profs|"
    "pvt|rep|reps|rev|sen|sens|sfc|sgt|spc|st|ste|supt|supts|treas|vs|wm"
)
BEFORE_NUMBERS = "art|ca|fig|figs|no|nos|op|pp|prop"
SENTENCE_OPENERS = (
    "a|about|according|additionally|after|an|as|at|but|earlier|he|her|here|however|if|in|it|last|many|more|now|once|"
    "one|other|our|she|since|so|some|such|that|the|their|then|there|these|they|this|we|what|when|while|yet|you"
)

_MARKS = (
    "\xad\u02c2-\u036f\u0483-\u0487\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0615-\u061a\u064b-\u065e\u0670"
    "\u06d6-\u06ed\u0900-\u0903\u093c-\u094e\u0951-\u0955\u0962\u0963\u0981-\u0983\u09bc-\u09e3\u0a01-\u0a03"
    "\u0a3c-\u0a4f\u0a81-\u0a83\u0abc-\u0acf\u0b82\u0bbe-\u0bcd\u0c01-\u0c03\u0c3e-\u0c56\u0d3e-\u0d48\u0e31"
    "\u0e34-\u0e3a\u0e47-\u0e4e\u0eb1-\u0ebc\u0ec8-\u0ecd"
)
_SYMBOLS = (
    "\x80\xa1-\xa9\xac\xae-\xb4\xb6-\xb9\xbc-\xbf\xd7\xf7\u037e\u0387\u0589\u05be\u05f3\u05f4\u0600-\u060c\u061b\u061f"
    "\u066a\u06d4\u0964\u0965\u0e3f\u2016\u2017\u201a\u201e-\u2023\u2030-\u2038\u203b\u203e-\u2042\u2044\u2070"
    "\u2074-\u207e\u2080-\u208e\u20a0\u20a4\u20ac\u2100-\u214f\u2153-\u215e\u2190-\u2bff\u3001\u3002\u3012\u30fb"
    "\uff01-\uff65\uffe0\uffe1\uffe5\uffe6"
)
_NUMERALS = "\xb2\xb3\xb9\xbc-\xbe\u2070\u2074-\u2079\u2080-\u2089\u2150-\u2182\u2460-\u24ff\u2776-\u2793"
_ALNUM = rf"[^\W_{_NUMERALS}\U00010000-\U0010ffff]"
_LETTER = rf"[^\W\d_{_NUMERALS}\U00010000-\U0010ffff]"
_LETTER_RUN = rf"(?:{_LETTER}|[{_MARKS}])(?:{_ALNUM}|[{_MARKS}])*+"
_WORD = rf"{_LETTER_RUN}(?:[.!?]{_LETTER_RUN})*"
_APOSTROPHE = "(?:['\x92’]|&apos;)"
_TICK = "(?:['\x92’`\x91‘‛]|&apos;)"
_CLITIC = rf"{_APOSTROPHE}(?i:[smd]|re|ve|ll)"
_INITIALS = r"[A-Za-z](?:\.[A-Za-z])+"
_PART = rf"(?:[dDoOlL]{_TICK}{_ALNUM})?{_ALNUM}+"
_COMPOUND = rf"{_PART}(?:[-_\u058a\u2010\u2011]{_PART})*"
_HYPHENATED = rf"[A-Za-z0-9][A-Za-z0-9.,\xad]*+(?:-(?:{_INITIALS}\.|[A-Za-z0-9\xad]+))+"
_FIRM = r"[A-Z]+(?:(?:&amp;|[+&])[A-Z]+)+"
_SLASHED = r"[A-Za-z0-9]+(?:-[A-Za-z]+){0,2}"
_URL_END = r"""[^\s"<>|()]+[^\s"<>|.!?(){},-]"""
_ATTRIBUTE = r""" +[A-Za-z][\w:.-]*(?: *= *(?:"[^"]*"|'[^']*'))?"""
_EXTENSIONS = (
    "bat|bmp|c|class|cgi|cpp|dll|docx?|exe|gif|gz|h|html?|jar|java|jpe?g|mov|mp3|pdf|php|pl|png|ppt|ps|py|sql|tar|"
    "txt|wav|x|xml|zip"
)

_KEPT = (
    r"(?i:[cf]#|c\+\+)",
    r"(?i:can(?P<next>not))",
    r"(?i:(?:gon|wan)(?P<next>na))",
    r"(?i:got(?P<next>ta))",
    r"(?i:(?:lem|gim)(?P<next>me))",
    r"(?i:'t(?P<next>is|was))",
    rf"<(?:[!?][A-Za-z-][^>]*|[A-Za-z][\w:.-]*(?:{_ATTRIBUTE})* */?|/[A-Za-z][\w:.-]*) *>",
    r"&(?:amp|lt|gt|#\d+);",
    rf"{_WORD}(?P<next>{_CLITIC})",
    rf"[A-Za-z]*[A-MO-Za-mo-z](?P<next>[nN]{_TICK}[tT])",
    _WORD,
    # Words with an apostrophe of their own.
    rf"{_APOSTROPHE}(?i:n{_APOSTROPHE}|em|till?|cause|[2-9]0s)",
    rf"{_APOSTROPHE}[nN](?!\S)|[’\x92][nN]",
    rf"(?i:[ldj]|dunkin|somethin|ol){_APOSTROPHE}",
    rf"[yY]{_APOSTROPHE}(?P<next>{_LETTER})",
    rf"[A-HJ-XZn]{_TICK}{_LETTER}{{2,}}",
    rf"{_LETTER}+[aeiouyAEIOUY]{_TICK}[aeiouA-Z]{_LETTER}*",
    r"(?i:cont'd\.?|nor'easter|c'mon|e'er|s'mores|ev'ry|li'l|nat'l|o'o)",
    # Addresses and file names.
    rf"(?i:https?)://{_URL_END}",
    rf"""(?:www\.(?:[^\s"<>|.!?(){{}},]+\.)+[a-zA-Z]{{2,4}}|(?:[^\s"`'<>|.!?(){{}},-_$]+\.)+(?:com|net|org|edu))"""
    rf"(?:/{_URL_END})?",
    r"""<?[a-zA-Z0-9][^\s"<>|(){}]*@(?:[^\s"<>|(){}.]+\.)*[^\s"<>|(){}.]+>?""",
    rf"@[A-Za-z_][A-Za-z_0-9]*|#(?:{_LETTER}|[{_MARKS}])+",
    rf"{_CLITIC}(?P<next>[^A-Za-z])|[’\x92](?i:[smd]|re|ve|ll)",
    rf"[nN]{_TICK}[tT]",
    # Numbers.
    r"\d{1,2}[-/]\d{1,2}[-/]\d{2,4}",
    r"[-+]?(?:\d*(?:[.:,]\d+)+|\d+)",
    r"(?:\d{1,4}[- \xa0])?\d{1,4}(?:\\?/|\u2044)\d{1,4}",
    r"(?:\([0-9]{2,3}\)[ \xa0]?|\+{0,2}(?:[0-9]{2,4}[- \xa0])?[0-9]{2,4}[- \xa0])[0-9]{3,4}[- \xa0]?[0-9]{3,5}",
    r"[⁺⁻₊₋]?(?:[⁰¹²³⁴-⁹]+|[₀-₉]+)",
    rf"{_APOSTROPHE}\d\d(?P<next>\s)",
    r"(?i:-[lr][rsc]b-|pro-|anti-|s&p-500)",
    rf"{_SLASHED}(?:\\?/{_SLASHED}){{1,2}}",
    r"[A-Z]*\$|#+",
    # Full stops that stay with their word.
    rf"(?:(?i:{FINAL_ABBREVIATIONS}|(?:ph|ed)\.d)|(?=[A-Z])(?i:{STATES_IF_CAPITALISED}))\.(?P<next>..?)",
    rf"[A-Za-z](?P<next>\.\s+(?=[A-Z])(?i:{SENTENCE_OPENERS}|mr\.|ms\.)\s)",
    rf"(?:{_INITIALS}|(?i:{TITLES})|[A-Za-z])\.",
    rf"(?i:{BEFORE_NUMBERS})\.(?P<next>\s?\d)",
    rf"{_ALNUM}+(?:\.{_ALNUM}+)*\.(?i:{_EXTENSIONS})(?P<next>[\s.?!,])",
    *(rf"{kind}\.(?P<next>[,;:、])" for kind in (_WORD, _COMPOUND, _HYPHENATED, _FIRM)),
    _COMPOUND,
    _HYPHENATED,
    _FIRM,
    # Emoticons and symbols.
    r"[<>]?[:;=][-o*']?[()DPdpO\\{@|\[\]](?P<next>[^A-Za-z0-9])",
    r"[-^x=~<>']_[-^x=~<>']|\([-^x=~<>'][_.]?[-^x=~<>']\)",
    r"-{5,}|@+|_+|\*+|(?:\\\*){1,3}|[?!]+|<<|>>",
    rf"[()\[\]{{}}<>%&+=/\\^|~{_SYMBOLS}]",
)
_DROPPED = (
    r"\.{3,}|(?:\.[ \xa0]){2,}\.|-{1,4}",
    r"''|&(?:quot|apos|nbsp|mdash|ndash);",
)
_QUOTES = "[`‘’‛“”‹›«»\x91-\x94]{1,2}"


@cache
def token_patterns() -> list[tuple[re.Pattern[str], bool]]:
    """Each pattern, and whether its tokens are kept. They are compiled on first use, as plain captions need none."""
    return [(re.compile(kind, re.DOTALL), kind not in _DROPPED) for kind in (*_KEPT, _QUOTES, *_DROPPED)]
