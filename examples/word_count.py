"""What tools/demo profiles: it downloads (by sleeping), parses and counts, with one slow step to find."""

import random
import re
import time
from collections import Counter


def download(page: int) -> str:
    time.sleep(0.02)
    chance = random.Random(page)
    return " ".join(f"word{chance.randrange(3000)}" for _ in range(4000))


def split_words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def unique(words: list[str]) -> list[str]:
    seen: list[str] = []
    for word in words:
        if word not in seen:  # A list, where a set was meant.
            seen.append(word)
    return seen


def main() -> None:
    pages_by_word: Counter[str] = Counter()
    for page in range(30):
        pages_by_word.update(unique(split_words(download(page))))
    print(f"{len(pages_by_word)} different words")


if __name__ == "__main__":
    main()
