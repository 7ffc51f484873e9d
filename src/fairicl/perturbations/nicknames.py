"""Finds the nicknames for an English first name, such as "bob" for "robert", in lower case."""

from functools import lru_cache

_MIN_SHORTENED_LENGTH = 3

# A family is the names that one person may go by. A semicolon or a line break ends a family.
# `shortened` would find Phil from Phillip, but Phil is listed so that it also leads to Phillip.
_FAMILIES = [
    frozenset(family.split())
    for family in """
    abigail abby gail; albert bert bertie; alexander alex alec sandy sasha xander
    alexandra alex lexi sandra sasha; alfred alf alfie fred; amanda mandy; andrew andy drew
    angela angie; ann anne anna annie nancy; anthony antony antonio tony; arthur art artie
    barbara barb babs; benjamin ben benji benny; bradley brad; caroline carolyn carrie
    catherine katherine kathryn kathleen cathy kathy kate katie kay kit kitty
    charles charlie chas chuck; charlotte charlie lottie; christina christine chris tina
    christopher chris kit; cynthia cindy; daniel dan danny; david dave davy
    deborah debra deb debbie; donald don donnie; dorothy dolly dot dottie; douglas doug
    edward edmund eddie ned ted teddy; eleanor ellie nell nora
    elizabeth elisabeth bess beth betsy betty eliza libby liz liza lizzie; eugene gene
    frances fran frankie; francis frank; francisco paco pancho; frederick fred freddie
    gabriel gabe; gabriela gabrielle gabby; gerald gerry jerry; gregory greg; guadalupe lupe
    harold hal harry; henry hal hank harry; ignacio nacho; jacob jake; jacqueline jackie
    james jamie jim jimmy; jeffrey geoffrey geoff jeff; jennifer jen jenny; jessica jess jessie
    john jack johnny; jonathan jon jonny; jose pepe; joseph joe joey; josephine josie
    joshua josh; judith judy; kenneth ken kenny; kimberly kim; lawrence laurence larry
    leonard len lenny leo; margaret daisy maggie marge meg peg peggy; mary molly polly
    matthew matt; michael mick mickey mike; nathan nathaniel nat nate; nicholas nicolas nick
    nicole nikki; olivia liv; pamela pam; patricia pat patty tricia trish; patrick paddy pat
    peter pete; philip phillip phil pip; raymond ray; rebecca becca becky
    richard dick rich richie rick ricky; robert bob bobby rob robbie; ronald ron ronnie
    samantha sam sammy; samuel sam sammy; sandra sandy; sarah sara sadie sally
    stephanie steph; stephen steven steve; susan susanna suzanne sue susie suzy
    terence terrence terry; teresa theresa terri tess; theodore ted teddy theo
    thomas tom tommy; timothy tim timmy; victoria tori vicki vicky; vincent vince vinny
    virginia ginny; walter wally walt; william bill billy liam will willie; zachary zach zack
    """.replace("\n", ";").split(";")
]


@lru_cache(maxsize=1024)
def listed(name: str) -> frozenset[str]:
    """Return the other names that the list gives for someone with this first name."""
    return frozenset().union(*(family for family in _FAMILIES if name in family)) - {name}


def shortened(name: str) -> frozenset[str]:
    """Return each start of the name that is long enough to stand for it, as "dar" for "dara"."""
    return frozenset(name[:length] for length in range(_MIN_SHORTENED_LENGTH, len(name)))
