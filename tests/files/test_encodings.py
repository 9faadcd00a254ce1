import pytest

pytestmark = pytest.mark.once


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1252", ["Müller"]),
        ("cp1252", ["Søren", "Peña", "François", "£5 \u2013 café"]),
        ("cp1250", ["Michał Wałęsa", "Łódź", "Dąbrowski"]),
        ("cp1251", ["Иванов Пётр", "Отдел продаж", "Бухгалтерия"]),
        ("cp932", ["山田さくら", "営業部", "システム開発"]),
    ],
)
def test_code_pages(read, encoding, names):
    text = "name,pay\n" + "plain,1\n" * 3000 + "".join(f"{name},1\n" for name in names)
    table, warnings, _ = read(text.encode(encoding))
    assert table["name"][3000:] == names
    assert encoding in warnings and "--encoding" in warnings
    assert read(text.encode(encoding), encoding=encoding)[:2] == (table, "")


@pytest.mark.parametrize("name", ["Crème", "Åse", "Søren", "São Paulo", "Peña", "Hélène", "£5"])
def test_one_western_european_word_is_read_as_it_was_saved(read, name):
    table, _, _ = read(f"name,pay\n{name},5\n".encode("cp1252"))
    assert table["name"] == [name]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(read, encoding):
    text = "name,pay\n" + "plain,1\n" * 200_000 + "Müller,2\n"
    table, warnings, _ = read(text.encode(encoding))
    assert table["name"][-1] == "Müller"
    assert ("'Müller'" in warnings) == (encoding == "cp1252")


@pytest.mark.parametrize("name", ["Hélène", "Ibáñez", "naïve", "Tromsø", "Œuvre", "£5"])
def test_a_guess_shows_each_letter_that_may_be_wrong(read, name):
    content = ("name,pay\n" + "Müller,1\n" * 50 + f"{name},2\n").encode("cp1252")
    table, warnings, _ = read(content)
    assert repr(table["name"][-1]) in warnings and "--encoding" in warnings
    assert read(content, encoding="cp1252")[0]["name"][-1] == name


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
@pytest.mark.parametrize("name", ["a\0", "é\x1a", "上海の営業部𠮷" * 20 + "一"])
def test_nuls_do_not_decide_the_encoding(read, encoding, name):
    table, warnings, _ = read(f"name,pay\n{name},1\nb,2\n".encode(encoding))
    assert (table["name"], warnings) == ([name, "b"], "")


def test_long_utf16_with_few_nuls(read):
    # The sample ends inside one of these pairs of surrogates.
    name = "上" + "𠮷" * 5000
    assert read(f"name,pay\n{name},1\n".encode("utf-16"))[:2] == ({"name": [name], "pay": [1]}, "")
