"""One chain of arithmetic, told in eight languages and six scripts."""

from nerfconsole.probes.probe import Draw, Probe, question
from nerfconsole.records import Item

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


def _step(draw: Draw, value: int, level: int) -> tuple[int, int, int]:
    """The operation, its operand and the new value."""
    amount, factor = draw.between(2, 9 if level == 1 else 99), draw.between(2, 9)
    steps = [(_ADD, amount, value + amount), (_SUBTRACT, amount, value - amount)]
    if level > 1:
        steps.append((_MULTIPLY, factor, value * factor))
        steps += [(_DIVIDE, n, value // n) for n in range(9, 1, -1) if not value % n][:1]
    return draw.pick([step for step in steps if 0 < step[2] <= _LARGEST])


def _make(draw: Draw, level: int, form: int) -> Item:
    phrases = list(_LANGUAGES.values())[form]
    value = draw.between(11, 89)
    lines = [phrases[_START].format(value)]
    for _ in range(level + level * level // 2):
        operation, operand, value = _step(draw, value, level)
        lines.append(phrases[operation].format(operand))
    return question("\n".join([*lines, phrases[_QUESTION]]), "number", value)


PROBE = Probe(
    name="multilingual",
    asks="the same task in several languages and scripts",
    make=_make,
    form_names=tuple(_LANGUAGES),
    levels=(1, 5, 3, 8),
    samples=16,
)
