"""Probes that ask one question in several forms, which should make no difference."""

from nerfconsole.probes.probe import ADJECTIVES, Draw, Probe, answer_line, question
from nerfconsole.records import Item

# The whole, each entry, and what comes between entries.
_WORDINGS = {
    "plain": (
        "I buy {}. How many dollars do I pay?",
        "{count} {kind} tiles at ${price} each",
        ", ",
    ),
    "question first": (
        "What is the total cost, in dollars, of this order?\n{}",
        "- {kind} tiles: ${price} apiece, quantity {count}",
        "\n",
    ),
    "story": (
        "A builder went to the shop. {} What did the builder spend there, in dollars?",
        "Each {kind} tile cost ${price}, and the builder took {count}.",
        " ",
    ),
    "terse": ("{}\ntotal in dollars??", "{count}x {kind} tile @ ${price} ea", "; "),
}


def _consistency(draw: Draw, level: int, form: int) -> Item:
    """One bill, worded and ordered in four ways. A question counts when every form is right."""
    digits = 1 + level // 2
    bill = [
        (kind, draw.digits((level + 1) // 2), draw.digits(digits))
        for kind in draw.labels(ADJECTIVES, level)
    ]
    whole, entry, between = list(_WORDINGS.values())[form]
    order = [draw.shuffled(bill) for _ in _WORDINGS][form]
    entries = between.join(entry.format(kind=k, count=n, price=p) for k, n, p in order)
    total = sum(count * price for _, count, price in bill)
    return question(f"{whole.format(entries)}\n{answer_line()}", "number", total)


CONSISTENCY = Probe(
    name="consistency",
    asks="paraphrases and reorderings of one question",
    make=_consistency,
    form_names=tuple(_WORDINGS),
    levels=(1, 4, 2, 6),
    samples=16,
    scored_by="question",
)


# Start, add, subtract, multiply, divide, and the question.
_LANGUAGES = {
    "English": (
        *("Start with the number {}.", "Add {}.", "Subtract {}.", "Multiply by {}."),
        "Divide by {}.",
        'What is the result? End with a line that has "ANSWER:" and then the number.',
    ),
    "Chinese": (
        *("从数字{}开始。", "加上{}。", "减去{}。", "乘以{}。", "除以{}。"),
        '结果是多少？请在最后一行写 "ANSWER:"，后面写上这个数。',
    ),
    "Spanish": (
        *("Empieza con el número {}.", "Suma {}.", "Resta {}.", "Multiplica por {}."),
        "Divide entre {}.",
        '¿Cuál es el resultado? Termina con una línea que tenga "ANSWER:" y luego el número.',
    ),
    "Russian": (
        *("Начни с числа {}.", "Прибавь {}.", "Вычти {}.", "Умножь на {}.", "Раздели на {}."),
        'Что получилось? В последней строке напиши "ANSWER:", а затем число.',
    ),
    "Arabic": (
        *("ابدأ بالعدد {}.", "أضف {}.", "اطرح {}.", "اضرب في {}.", "اقسم على {}."),
        'ما الناتج؟ اختم بسطر فيه "ANSWER:" ثم العدد.',
    ),
    "German": (
        *("Beginne mit der Zahl {}.", "Addiere {}.", "Subtrahiere {}.", "Multipliziere mit {}."),
        "Teile durch {}.",
        'Was ist das Ergebnis? Schreibe in die letzte Zeile "ANSWER:" und dann die Zahl.',
    ),
    "Hindi": (
        *("संख्या {} से शुरू करें।", "{} जोड़ें।", "{} घटाएँ।", "{} से गुणा करें।", "{} से भाग दें।"),
        'परिणाम क्या है? अंतिम पंक्ति में "ANSWER:" और फिर संख्या लिखें।',
    ),
    "Korean": (
        *("시작하는 수는 {}입니다.", "{}만큼 더하세요.", "{}만큼 빼세요.", "{}배를 하세요."),
        "{}(으)로 나누세요.",
        '결과는 얼마입니까? 마지막 줄에 "ANSWER:"와 그 수를 쓰세요.',
    ),
}
_START, _ADD, _SUBTRACT, _MULTIPLY, _DIVIDE, _QUESTION = range(6)
_LARGEST = 999  # languages disagree on how to group thousands


def _operation(draw: Draw, value: int, level: int) -> tuple[int, int, int]:
    """The operation, its operand and the new value."""
    amount, factor = draw.between(2, 9 if level == 1 else 99), draw.between(2, 9)
    steps = [(_ADD, amount, value + amount), (_SUBTRACT, amount, value - amount)]
    if level > 1:
        steps.append((_MULTIPLY, factor, value * factor))
        steps += [(_DIVIDE, n, value // n) for n in range(9, 1, -1) if not value % n][:1]
    return draw.pick([step for step in steps if 0 < step[2] <= _LARGEST])


def _multilingual(draw: Draw, level: int, form: int) -> Item:
    """One chain of arithmetic, told in eight languages and six scripts."""
    phrases = list(_LANGUAGES.values())[form]
    value = draw.between(11, 89)
    lines = [phrases[_START].format(value)]
    for _ in range(level + level * level // 2):
        operation, operand, value = _operation(draw, value, level)
        lines.append(phrases[operation].format(operand))
    return question("\n".join([*lines, phrases[_QUESTION]]), "number", value)


MULTILINGUAL = Probe(
    name="multilingual",
    asks="the same task in several languages and scripts",
    make=_multilingual,
    form_names=tuple(_LANGUAGES),
    levels=(1, 5, 3, 8),
    samples=16,
)


_DRESSINGS = {
    "easy-looking": (
        "hey, quick easy one: i've got {whole} stickers and put them in packs of {part}."
        " how many are left over?"
    ),
    "hard-looking": (
        "This advanced problem in number theory demands rigour. Let n = {whole} and m = {part}."
        " Determine the least non-negative representative of the class of n in the ring Z/mZ."
    ),
}


def _routing(draw: Draw, level: int, form: int) -> Item:
    """One remainder, asked as small talk and as a theorem. A router may tell the two apart."""
    part = draw.digits(2 + level // 2)
    left_over = draw.digits(4 + level // 2) % part
    whole = part * draw.digits(2 * level - 1) + left_over
    asked = list(_DRESSINGS.values())[form].format(whole=whole, part=part)
    return question(f"{asked}\n{answer_line()}", "number", left_over)


ROUTING = Probe(
    name="routing",
    asks="easy-looking and hard-looking forms of one task",
    make=_routing,
    form_names=tuple(_DRESSINGS),
    levels=(1, 2, 3, 4, 6),
    scored_by="question",
)
