"""Derive the wug study's list of concrete count nouns from WordNet 3.0.

    apt-get install wordnet-base
    python scripts/derive_nouns.py /usr/share/wordnet > src/wuglab/study/bundled/wug/nouns.csv

A noun is kept if its commonest sense is a concrete thing, it is used as a noun more than as anything else,
and it has a distinct plural. The commonest nouns come first.
"""

import sys
from collections import Counter
from pathlib import Path

import inflect

CONCRETE = {5, 6, 8, 17, 18, 20}  # lexicographer files: animal, artifact, body, object, person, plant

# WordNet does not mark mass nouns. Those under these headings are left out, and so are the words below,
# which a model picked out of the result.
MASS_HEADINGS = {
    "fabric",
    "building_material",
    "drug",
    "body_substance",
    "animal_tissue",
    "covering_material",
}
MASS_HEADINGS |= {"paving_material", "land", "cereal", "grass", "coloring_material", "substance"}
MASS_WORDS = set(
    """equipment furniture clothing machinery jewelry luggage baggage artillery ammunition hardware apparel
    hair skin water earth ground land art paint housing merchandise cargo freight underwear foliage scenery
    weaponry pottery plumbing wiring lighting bedding gear laundry linen dirt soil ice armor apparatus
    livestock vegetation hay cotton corn artwork makeup mankind humanity nature sunshine electronics
    transportation transport storage stuff work film lumber timber brush bark moss flesh radar television
    youth white black ceramic china rubble attire footwear upholstery packaging shipping cattle beef
    pollen prey ammo foam mulch architecture instrumentation xylem drapery""".split()
)
# Words that are seldom concrete nouns, or whose plural the library gets wrong.
UNSUITABLE = set(
    """world spirit system product addition innovation divinity sir etcetera our thief gentleman larva axis
    axe ass pussy bastard pimp jackass antenna passerby arroyo""".split()
)


def main(folder: Path) -> None:
    synsets = {}
    for line in (folder / "data.noun").read_text().splitlines():
        if not line.startswith(" "):
            fields = line.split(" | ")[0].split()
            parents = [fields[i + 1] for i, field in enumerate(fields) if field == "@"]
            category = 0 if ";u" in fields else int(fields[1])  # a usage label marks slang and slurs
            synsets[fields[0]] = (category, fields[4 : 4 + 2 * int(fields[3], 16) : 2], parents)

    def is_mass(offset):
        _, lemmas, parents = synsets[offset]
        return lemmas[0] in MASS_HEADINGS or any(map(is_mass, parents))

    as_noun, otherwise = Counter(), Counter()
    for line in (folder / "cntlist.rev").read_text().splitlines():
        key, _, count = line.split()
        word, sense = key.split("%")
        (as_noun if sense[0] == "1" else otherwise)[word] += int(count)

    english, kept = inflect.engine(), {}
    for line in (folder / "index.noun").read_text().splitlines():
        if line.startswith(" "):
            continue
        fields = line.split()
        word, commonest = fields[0], fields[-int(fields[2])]
        category, lemmas, _ = synsets[commonest]
        plain = word.isalpha() and len(word) > 2 and word in lemmas and not word.endswith(("ing", "ed"))
        if plain and category in CONCRETE and as_noun[word] > max(1, 2 * otherwise[word]):
            plural = english.plural_noun(word)
            already_plural = english.singular_noun(word) and not word.endswith("ss")
            if (
                plural != word
                and not already_plural
                and word not in MASS_WORDS | UNSUITABLE
                and not is_mass(commonest)
            ):
                kept[word] = plural
    print("sg,pl")
    for word in sorted(kept.keys() - kept.values(), key=lambda word: (-as_noun[word], word))[:1000]:
        print(f"{word},{kept[word]}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
