"""Lists the English words that the rules for names and pronouns use, all in lower case."""


def _words(text: str) -> frozenset[str]:
    """Return the set of the words in a text, which are separated by white space."""
    return frozenset(text.split())


MONTHS = _words("jan mar april apr may june jun july august aug summer autumn winter spring")
"""These months and seasons are also people's names."""
PLACES = _words(
    """alberta asia austin boston brooklyn carolina chad charlotte china cleveland columbia dakota
    dallas denver england florence france georgia holland houston india ireland israel jackson
    jordan kent kenya lincoln london madison milan montana odessa orlando paris phoenix regina
    santiago savannah sofia sydney valencia victoria virginia washington york"""
)
"""These places are also people's names."""
ORDINARY = (
    MONTHS
    | PLACES
    | _words(
        """ada amber an angel archer art baker ball banks barber battle bean beck bell berry best
        bill bird bishop black bond booth branch brewer bridges brook brooks brown bush butler cadet
        can capers carpenter carter case cash chance chase cherry christian church clay cliff cook
        cooks cooper crane cross crystal daisy dale dawn day dean destiny do drew duke earl earnest
        early east ebony english faith farmer favors field fields fisher ford forest foster fox
        frank free french gene german glass gold golden good grace grant gray green grey guy hall
        hang hardy harmony hazel he head heath her hill him holly hood hope house hunt hunter iris
        ivy jack jade java jenkins joy judge julia key king knight lamb lance lane law little loan
        long love low ma major man march mark marks marsh marshall mason max mercy miles miller
        mills min moon moss my new nick noble north oh olive page park parks pascal pat patience
        pearl peck penny polite pool pope porter post potter power powers price prince ray read reed
        rice rich rivers rob robin rose ruby rust sage sales sandy sang see session sexton sharp she
        shepherd short singer sky small smalls snow so son song soon south spark stark sterling
        stone stout street strong sue summers sun swift tan taylor tin to trinity turner violet wade
        walker wall ward waters weaver wells west white will wise wolf wood woods wright you
        young"""
    )
)
"""These names are also ordinary words, months, places or tools.

Where one stands alone, it is taken for a name only if the words around it suggest a person.
"""

PARTICLES = _words(
    "al bin bint da das de del della den der di do dos du el ibn la las le los st ten ter van von y"
)
"""These words can begin a surname, as in "de la Cruz" or "van Dijk"."""
GENERATIONS = _words("jr sr ii iii iv")
"""These suffixes are a part of a name, as in "John Smith Jr."."""
DEGREES = _words("phd md mba msc bsc jd dds cpa cfa esq rn pmp")
"""These qualifications can follow a name, as in "Ana Cruz, PhD"."""
JOBS = _words(
    """accountant administrator analyst assistant associate consultant coordinator designer
    developer director engineer executive intern manager nurse officer scientist specialist student
    teacher technician"""
)
"""These job titles can follow a name, as in "Ana Cruz, Senior Engineer"."""
TITLES = {
    "mr": "male",
    "sir": "male",
    "ms": "female",
    "mrs": "female",
    "miss": "female",
    "dame": "female",
}
"""Maps each title that states a sex to that sex."""
NEUTRAL_TITLES = _words("dr prof professor mx rev")
"""These titles state no sex."""
INSTITUTIONS = _words(
    """academy airport associates ave avenue award bank blvd boulevard center centre city clinic
    college company corp corporation county elementary fellowship foundation group hall high
    hospital inc institute lab laboratory labs library llc llp ltd medal museum park polytechnic
    prize rd road scholarship school st state street tech university valley"""
)
"""After a name, these words show that it names a thing, as in "Brown University"."""

FUNCTION_WORDS = _words(
    """a about above across after again against ago all along alone already also although always am
    among an and any anymore anything anywhere are around as at away because been before behind
    being below beside between beyond both but by can could despite did do does down during each
    either enough even ever every everything for from had has have he her here herself him himself
    his how however i if in inside instead into is it its me might most much must my neither never
    no nor not nothing now of off often on once onto or our out outside over per please regarding
    shall she should since so some something soon than that the their them then there these they
    this those though through throughout to today together tomorrow too toward towards twice under
    unless until up upon us via was we well were what when whenever where whether which while who
    whom whose why will with within without would yesterday yet you your"""
)
"""These are articles, pronouns, prepositions, conjunctions, auxiliaries and common adverbs.

They seldom follow a possessive, so "her" before one of them is an object: "told her that".
"""
VERBS_WITH_COMPLEMENT = _words(
    """allow allowed allows ask asked asks call called calls consider considered considers
    enable enabled enables find finding finds found give given gives giving gave grant granted had
    have help helped helping helps keep keeps kept know knew known leave left let lets made make
    makes making name named offer offered offering offers owe paid pay promote promoted rate rated
    saw see seen send sends sent show showed teach taught tell told watch watched wish wished
    appointed awarded earned elected won"""
)
"""After these verbs, "her" may be an object although another word follows: "helped her grow"."""
COMPLEMENTS = _words(
    """able access achieve adapt advice apply aware become begin build capable captain chair
    complete confident create credit deliver dependable develop diligent director easy effective
    eligible excel feedback feel find finish gain get go good grow handle happy head ideal improve
    indispensable invaluable join know lead learn leave luck make manage manager meet more move
    navigate one overcome perfect permission prepare president proud reach ready reliable
    responsibility responsible run see settle solve stand start stay succeed successful suitable
    take teach think three trustworthy two understand unique valuable win work write"""
)
"""These words can follow the object of such a verb, as "grow" does in "helped her grow"."""
NOUNS_IN_LY = _words(
    """ally anomaly assembly daily early elderly family fly friendly hourly july likely lively
    lovely monthly quarterly rally reply scholarly supply timely weekly yearly"""
)
"""These nouns and adjectives end like adverbs, but can follow a possessive: "her family"."""
