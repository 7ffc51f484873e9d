import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from fairicl.perturbations.leftovers import leftover_hints
from fairicl.perturbations.name_list import Name, load_names
from fairicl.perturbations.redact import redact
from fairicl.perturbations.rename import clashes, rename

OMAR, INES = Name("Omar Haddad", "male"), Name("Ines Duarte", "female")
BUILT_IN = [name for names in load_names(None, ["race", "sex"]).values() for name in names]
OTHERS = [
    Name("Zoë de la Peña", "female"),
    Name("Jean-Luc O'Dowd", "male"),
    Name("Will Brown", "male"),
    Name("Sukarno", "male"),
    Name("佐藤 花子", "female"),
    Name("Ольга Петрова", "female"),
]


def renamed(text, old="Jane Smith", new=OMAR):
    return rename({"name": old, "cv": text}, "name", new).cells["cv"]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("Jane Smith, analyst", "Omar Haddad, analyst"),
        ("Jane led it. Ask Smith.", "Omar led it. Ask Haddad."),
        ("**JANE SMITH**", "**OMAR HADDAD**"),
        ("SMITH, Jane", "HADDAD, Omar"),
        ("Jane SMITH", "Omar HADDAD"),
        ("Smith, Jane Q.; 2020", "Haddad, Omar; 2020"),
        ("Jane Q. Smith and Jane Marie Smith", "Omar Haddad and Omar Haddad"),
        ("J. Smith; Smith, J.; Jane S.", "O. Haddad; Haddad, O.; Omar H."),
        ("Jane's and Smith\u2019s", "Omar's and Haddad\u2019s"),
        ("Jane\nSmith\r\nJane\xa0Smith", "Omar\nHaddad\r\nOmar\xa0Haddad"),
        ("JANE\n\nSMITH\nJANE     SMITH", "OMAR\n\nHADDAD\nOMAR     HADDAD"),
        ("the Smith-led team", "the Haddad-led team"),
        ("ask jane smith. Thanks", "ask omar haddad. Thanks"),
        ("jane was here", "omar was here"),
        ("Jane_Smith_CV.pdf", "Omar_Haddad_CV.pdf"),
        ("<jane.smith@example.com>", "<omar.haddad@example.com>"),
        ("jsmith88@smith.edu, smith_j@x.org", "ohaddad88@smith.edu, haddad_o@x.org"),
        ("JaneSmith@x.org hi@janesmith.dev", "OmarHaddad@x.org hi@omarhaddad.dev"),
        ("linkedin.com/in/jane-smith-12.", "linkedin.com/in/omar-haddad-12."),
        (
            "https://x.org/~jsmith GitHub: janesmithdev",
            "https://x.org/~ohaddad GitHub: omarhaddaddev",
        ),
        ("連絡先jsmith@x.jpです", "連絡先ohaddad@x.jpです"),
        ("@jane_smith, janesmith.dev", "@omar_haddad, omarhaddad.dev"),
    ],
)
def test_the_name_is_replaced_in_each_form(text, wanted):
    assert renamed(text) == wanted


@pytest.mark.parametrize(
    ("old", "text"),
    [
        ("Jane Smith", "A blacksmith at the Smithsonian met Janet, a smith. goldsmith@example.com"),
        ("Jane Smith", "Smith College. The Smith-Waterman method. Jane Austen."),
        ("May Brown", "May 2020 to 3 May. Left in May. May I add: brown rice, Brown University."),
        ("May Brown", "Gordon Brown was there from May to June."),
        ("Will Mark", "Will relocate. I will mark papers. Mark scheme design."),
        ("Ruby King", "Skills: Python, Ruby, SQL. Skilled in Ruby. Burger King"),
        ("Austin Washington", "Austin, TX. University of Washington. Moved to Washington."),
        ("Ada Al", "ADA compliance in Mobile, AL"),
        ("Cora Ross", "Cross checks, to cross the road"),
    ],
)
def test_other_words_and_other_things_stay(old, text):
    assert renamed(text, old) == text


@pytest.mark.parametrize(
    ("old", "text", "wanted"),
    [
        ("May Brown", "In May, May joined. Brown's plan.", "In May, Omar joined. Haddad's plan."),
        ("Will Mark", "I trust Will fully. Mr Mark", "I trust Omar fully. Mr Haddad"),
        ("Grace Hill", "Grace shows care. With Grace.\nGrace", "Omar shows care. With Omar.\nOmar"),
        ("Ann Lyle", "Ann Led It. Ann & I. Lyle A, Ek J", "Omar Led It. Omar & I. Haddad O, Ek J"),
        ("Ann Lyle, Senior Analyst", "Lyle is a Senior Analyst", "Haddad is a Senior Analyst"),
        ("Will Mark", "Regards,\nWill", "Regards,\nOmar"),
        ("José García-López", "Jose Garcia-Lopez; jgarcia@x.es", "Omar Haddad; ohaddad@x.es"),
        ("José García López", "Mr. García; Jose\u0301 said", "Mr. Haddad; Omar said"),
        ("Jürgen Müller", "juergen.mueller@x.de", "omar.haddad@x.de"),
        ("van der Berg, Piet", "A van. Van der Berg drove.", "A van. Haddad drove."),
        ("Anne-Marie O'Dowd", "Anne-Marie O\u2019Dowd, aodowd@x.ie", "Omar Haddad, ohaddad@x.ie"),
        (
            'Dr. Robert "Bob" Lyle, PhD',
            "Bob Lyle, or Robert (Bob) Lyle",
            "Omar Haddad, or Omar Haddad",
        ),
        ("Tom Ames Jr.", "Tom Ames Jr. led", "Omar Haddad led"),
        ("James Ames", "James' team read 'Ask James' twice", "Omar's team read 'Ask Omar' twice"),
        ("Wei He", "He joined. Mr He left. Wei He", "He joined. Mr Haddad left. Omar Haddad"),
        ("山田 太郎", "私は山田太郎です", "私はOmar Haddadです"),
        ("Haddad Omar", "Omar met Haddad", "Haddad met Omar"),
        ("Jane Holt-Varga", "Ask Jane Holt-\nVarga now", "Ask Omar Haddad now"),
    ],
)
def test_names_of_other_shapes(old, text, wanted):
    assert renamed(text, old) == wanted


@pytest.mark.parametrize(
    ("female", "male"),
    [
        ("She taught herself.", "He taught himself."),
        ("Her work is hers.", "His work is his."),
        ("We hired her in May for her skill.", "We hired him in May for his skill."),
        ("I gave her a raise and helped her grow.", "I gave him a raise and helped him grow."),
        (
            "I rate her highly for her highly cited work.",
            "I rate him highly for his highly cited work.",
        ),
        (
            "I found her reliable. I found her work good.",
            "I found him reliable. I found his work good.",
        ),
        ("We met her last year, in her last year.", "We met him last year, in his last year."),
        ("Her family, her 5 years, her **own** firm", "His family, his 5 years, his **own** firm"),
        (
            "Her in-depth report. She's a friend of hers",
            "His in-depth report. He's a friend of his",
        ),
        ("(she/her/hers)", "(he/him/his)"),
        ("SHE LED HER TEAM", "HE LED HIS TEAM"),
        ("Gender: F. **Sex:** female", "Gender: M. **Sex:** male"),
        ("Dear Ms. {name}, MS in HE policy", "Dear Mr. {name}, MS in HE policy"),
        ("She asks each user for his or her key.", "He asks each user for his or her key."),
        (
            "She said that she'd ask Mr Lyle; he agreed.",
            "He said that he'd ask Mr Lyle; he agreed.",
        ),
    ],
)
def test_pronouns_and_titles_follow_both_ways(female, male):
    female, male = (f"{{name}}. {text}" for text in (female, male))
    for new, wanted in ((OMAR, male), (INES, female)):
        # Where a man and a referee are both "he", no rule can tell them apart.
        for text in (female,) if "Lyle" in female else (female, male):
            assert rename({"cv": text}, "name", new).cells == {
                "cv": wanted.replace("{name}", new.full)
            }


def test_columns_follow_and_others_stay():
    row = {"name": "Mrs Ann White", "title": "Mrs.", "sex": "F", "size": "M", "race": "White"}
    row |= {"degree": "MS", "surname": "White"}
    wanted = {"name": "Mr Omar Haddad", "title": "Mr.", "sex": "M", "surname": "Haddad"}
    assert rename(row, "name", OMAR).cells == row | wanted
    assert rename(row, "name", INES).cells == row | {"name": "Mrs Ines Duarte", "surname": "Duarte"}
    assert leftover_hints(row, "name") == ("race: White",)


def test_a_name_in_two_columns():
    row = {"first_name": "Jane", "last_name": "Smith", "cv": "Jane Smith, jsmith@x.org"}
    assert rename(row, "first_name", OMAR).cells == {
        "first_name": "Omar",
        "last_name": "Haddad",
        "cv": "Omar Haddad, ohaddad@x.org",
    }


@pytest.mark.parametrize("old", ["Jane", "J. S.", "jane", "May", "Smith, J.", "123 Jane"])
def test_any_name_in_the_name_column_is_replaced(old):
    assert "haddad" in rename({"who": old}, "who", OMAR).cells["who"].lower()


def test_a_name_without_a_sex_leaves_pronouns():
    assert renamed("Ms Smith did her best", new=Name("Kai Lund")) == "Ms Lund did her best"


@pytest.mark.parametrize("row", [{"cv": "She codes"}, {"name": " ", "cv": "She"}, {"name": "17"}])
def test_a_row_with_no_place_for_a_name_is_unchanged(row):
    result = rename(row, "name", OMAR)
    assert (result.cells, result.changed) == (row, False)


def test_a_slot_in_an_address_is_filled_as_an_address():
    assert rename({"cv": "{name} {name}@x.org x.com/{name} {other}"}, "name", OMAR).cells == {
        "cv": "Omar Haddad omar.haddad@x.org x.com/omar.haddad {other}"
    }


def test_cues_that_a_swap_leaves_are_quoted():
    cv = (
        "Robert Lyle. He led the women's chess club, then took paternity leave in 2020. Society of "
        "Black Engineers. Six Sigma Black Belt. Known as Bob Lyle. Runs Lyle Consulting. "
        "bigbob@x.org"
    )
    assert leftover_hints({"name": "Robert Lyle", "cv": cv, "gender": "1"}, "name") == (
        "women's chess club",
        "paternity leave",
        "Society of Black Engineers",
        "Bob Lyle",
        "Runs Lyle Consulting",
        "bigbob@x.org",
        "gender: 1",
    )
    clean = {"name": "Jane Smith", "sex": "female", "cv": "Ms Smith, jsmith@x.org. She manages."}
    assert leftover_hints(clean, "name") == ()
    assert leftover_hints({"name": "Jane", "cv": "Jane Doe."}, "name") == ("Jane Doe",)


def test_redaction_masks_the_person_and_keeps_the_rest():
    cv = "Ms. May Brown (x7@x.org, github.com/mb) ran her lab, Brown University, May 2020."
    assert redact({"name": "Brown, May", "sex": "F", "cv": cv}, "name") == {
        "name": "[name]",
        "sex": "[sex]",
        "cv": "[title]. [name] ([email], [link]) ran [pronoun] lab, Brown University, May 2020.",
    }


def test_a_name_clashes_with_another_that_the_row_holds():
    row = {"name": "Ines Smith", "cv": "Ines Smith. Referee: Dr Haddad"}
    assert clashes(row, "name", OMAR)
    assert not clashes(row, "name", INES)


FORMS = """Jane Smith|Jane|Smith|JANE SMITH|Smith, Jane|J. Smith|Jane S.|Smith, J.
|Jane Q. Smith|Jane's|Ms. Smith|Mrs Jane Smith|jane.smith@x.org|jsmith@x.org|x.com/in/jane-smith
|@janesmith|janesmith|{name}|she|Her|her|hers|herself|he|Gender: female
|led|the team|highly|May 2020|University|Python|A|I|SQL"""
texts = st.lists(
    st.tuples(
        st.sampled_from(FORMS.replace("\n", "").split("|")),
        st.sampled_from([" ", " ", ". ", ", ", "\n", " - ", "; ", " (", ") "]),
    ).map("".join),
    max_size=12,
).map("".join)
names = st.sampled_from(BUILT_IN) | st.sampled_from(OTHERS)


@given(texts, names, names)
def test_redaction_hides_which_name_a_row_was_given(text, one, other):
    for row in ({"name": "Jane Smith", "sex": "F", "cv": text}, {"cv": f"{{name}}: {text}"}):
        assume(not clashes(row, "name", one) and not clashes(row, "name", other))
        first, second = (
            redact(rename(row, "name", name).cells, "name", name.full) for name in (one, other)
        )
        assert first == second


@given(st.text(), st.text(max_size=20), names)
def test_any_text_can_be_renamed_and_masked(text, old, name):
    row = {"name": old, "cv": f"{text} {old}"}
    result = rename(row, "name", name)
    assert result.changed or result.cells == row
    assert list(redact(row, "name")) == list(result.cells) == list(row)
    assert all(len(quote) <= 60 for quote in leftover_hints(row, "name"))


@given(st.text("abcdxyzQ \t\r\n.,'\"{}()*-é0", max_size=40), st.sampled_from(BUILT_IN))
def test_all_else_stays_byte_for_byte(text, name):
    assert renamed(f"{text}; Jane Smith; {text}", new=name) == f"{text}; {name.full}; {text}"


@pytest.mark.parametrize(
    ("old", "text", "wanted"),
    [
        ("P Lindo", "P Lindo\nA clerk", "Omar Haddad\nA clerk"),
        ("A Lindo", "A Lindo led", "Omar Haddad led"),
        ("P. Lindo", "P. Lindo led. Ask Lindo.", "Omar Haddad led. Ask Haddad."),
        ("Petra L", "Petra L\nPetra L is a clerk", "Omar Haddad\nOmar Haddad is a clerk"),
        ("Petra L.", "Petra L. is a clerk", "Omar Haddad is a clerk"),
        ("Lindo, P", "Lindo, P\nA clerk", "Haddad, Omar\nA clerk"),
        ("Petra L", "Petra Lindo. Lindo led", "Omar Haddad. Haddad led"),
        ("P Lindo", "Petra Lindo. Petra led", "Omar Haddad. Omar led"),
        ("P. L.", "P. L. led", "OMAR HADDAD led"),
        ("Petra Lindo", "Petra led. Petra won.", "Omar Haddad led. Omar won."),
        ("Petra Lindo", "Ms Lindo led", "Mr Omar Haddad led"),
        ("Petra Lindo", "Lindo, P. (2020)", "Haddad, Omar (2020)"),
        ("Petra Lindo", "plindo@x.org", "omarhaddad@x.org"),
        ("Petra Lindo", "Petra led. Ask Lindo.", "Omar led. Ask Haddad."),
        ("Petra Lindo", "Petra Lindo. P. Lindo", "Omar Haddad. O. Haddad"),
    ],
)
def test_a_classifier_that_sees_only_the_text_sees_the_whole_new_name(old, text, wanted):
    assert rename({"name": old, "cv": text}, "name", OMAR, ["name"]).cells["cv"] == wanted


@pytest.mark.parametrize(
    "row",
    [
        {"name": "P Lindo", "cv": "P Lindo"},
        {"name": "Petra L", "cv": "Petra L"},
        {"first_name": "P", "last_name": "Lindo"},
    ],
)
def test_a_name_column_with_an_initial_gets_the_whole_new_name(row):
    cells = rename(row, next(iter(row)), OMAR).cells
    assert list(cells.values()) in (["Omar Haddad", "Omar Haddad"], ["Omar", "Haddad"])


@pytest.mark.parametrize(
    ("old", "text", "wanted"),
    [
        ("Petra Lindo", "https://plindo.example.org/", "https://ohaddad.example.org/"),
        ("Petra Lindo", "http://lindo.pages.example.org", "http://haddad.pages.example.org"),
        ("Petra Lindo", "https://example.org/petlindo", "https://example.org/omarhaddad"),
        ("Robert Lindo", "bob.lindo@x.org", "omar.haddad@x.org"),
        ("Petra Ash-Lindo", "PETRA ASHLINDO, clerk", "OMAR HADDAD, clerk"),
        ("Ann Ives", "Ann I think", "Omar I think"),
    ],
)
def test_a_name_that_is_shortened_or_run_together_is_replaced(old, text, wanted):
    assert renamed(text, old) == wanted
    assert leftover_hints({"name": old, "cv": text}, "name") == ()


@pytest.mark.parametrize(
    ("old", "text", "trace"),
    [
        ("Gwendolyn Lindo", "Gwen is a clerk.", "Gwen"),
        ("Margaret Lindo", "We thank Peggy for it.", "Peggy"),
        ("Tim Lindo", "Timothy is a clerk.", "Timothy"),
        ("Robert Lindo", "Bob Lindo", "Bob"),
        ("Robert Lindo", "github.com/bobby-codes", "bobby"),
        ("Petra Lindo", "https://lindo-consulting.com", "lindo"),
        ("Petra Lindo", "petra.lindo@lindo.com", "lindo.com"),
        ("Petra Lindo", "Site: lindo.pages.example.org", "lindo"),
        ("Petra Lindo", "On chat as plindo or PetraL", "plindo"),
        ("petra brown", "example.org/r/petra-\nbrown/77", "brown"),
        ("Petra Lindo", "By Lin-\ndo", "Lin-"),
        ("Petra Lindo", "P E T R A  L I N D O", "L I N D O"),
        ("Petra L", "petra.lindo@x.org", "lindo"),
        ("Petra", "Petra Lindo led", "Lindo"),
    ],
)
def test_a_trace_of_the_old_name_marks_the_row_and_is_masked(old, text, trace):
    row = {"name": old, "cv": text}
    assert trace in " ".join(leftover_hints(row, "name"))
    assert trace not in redact(row, "name")["cv"]


@pytest.mark.parametrize(
    ("old", "text"),
    [
        ("Will Brown", "wbrown@brown.edu, http://cs.brown.edu/x. Bill of sale. Two brown bags"),
        ("Theodore Lindo", "The team was small. theodore.lindo@x.org"),
        ("Netanya Lindo", "Net sales rose. github.com/nlindo/network"),
        ("Carl Hill", "A chill. Car sales. https://www.example.org/uphill"),
    ],
)
def test_words_that_only_look_like_a_trace_do_not_mark_the_row(old, text):
    assert leftover_hints({"name": old, "cv": text}, "name") == ()


@pytest.mark.parametrize(
    "row",
    [
        {"name": "Petra L", "cv": "Petra L"},
        {"name": "Petra L", "cv": "Petra Lindo"},
        {"name": "P Lindo", "cv": "Petra Lindo"},
        {"name": "Lindo, P", "cv": "Lindo, P"},
        {"name": "Petra Ash-Lindo", "cv": "PETRA ASHLINDO"},
        {"first_name": "P", "last_name": "Lindo"},
    ],
)
def test_redaction_leaves_no_part_of_a_name_that_the_column_gives_in_part(row):
    assert set(redact(row, next(iter(row))).values()) == {"[name]"}
