import subprocess
import sys
import traceback
from urllib.parse import quote

import pymysql
import pytest

from hecache.sql._engines.url import MySQLURL, SQLiteURL, parse_url


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sqlite://", SQLiteURL(None)),
        ("sqlite:///:memory:", SQLiteURL(None)),
        ("sqlite:///pay.db", SQLiteURL("pay.db")),
        ("sqlite:////var/a%20b%3F#1.db", SQLiteURL("/var/a b?#1.db")),
        ("mysql://", MySQLURL()),
        ("mariadb://[::1]:3307/pay", MySQLURL("::1", 3307, database="pay")),
        ("mysql://a%40b:p%2F%23+:@db/x%2Fy", MySQLURL("db", 3306, "a@b", "p/#+:", "x/y")),
        ("mysql://u@?unix_socket=/a+b%20c", MySQLURL(user="u", unix_socket="/a+b c")),
        ("mysql://?connect_timeout=3", MySQLURL(connect_timeout=3)),
        ("mysql://?ssl_mode=REQUIRED", MySQLURL(ssl_mode="required")),
        ("mysql://?ssl_ca=ca.pem", MySQLURL(ssl_mode="verify_identity", ssl_ca="ca.pem")),
    ],
)
def test_parsing(text, expected):
    assert parse_url(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pay.db", "write sqlite:///path"),
        ("postgresql://u:hunter2@db/x", "write sqlite:///path"),
        ("sqlite://pay.db", "has no host"),
        ("sqlite:///pay.db?mode=ro", "takes no options"),
        ("mysql://u:hunter2/x@db/x", "percent-encode"),
        ("mysql://u:12/hunter2@db", "percent-encode"),
        ("mysql://u:12#hunter2@db", "percent-encode"),
        ("mysql://u:12?hunter2@db", "unknown option"),
        ("mysql://u:hunter2@[db/x", "bad host or port"),
        ("mysql://u:hunter2@db:70000/x", "bad host or port"),
        ("mysql://db?password=hunter2", "unknown option"),
        ("mysql://db?unix_socket=", "repeated or empty"),
        ("mysql://db?ssl_ca=a&ssl_ca=b", "repeated or empty"),
        ("mysql://db?connect_timeout=0", "seconds"),
        ("mysql://db?ssl_mode=yes", "ssl_mode is one of"),
        ("mysql://db?ssl_mode=required&ssl_ca=a", "would ignore"),
        ("mysql://db?ssl_key=a", "needs ssl_cert"),
    ],
)
def test_refusals_keep_the_password(text, message):
    with pytest.raises(ValueError, match=message) as caught:
        parse_url(text)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    "options", ["ssl_mode=VERIFY_CA", "ssl_mode=verify_identity", "ssl_cert=a"]
)
def test_verifying_with_no_authority_warns(options):
    with pytest.warns(UserWarning, match="with no ssl_ca") as caught:
        parse_url(f"mysql://u:hunter2@db/x?{options}")
    assert "hunter2" not in str(caught[0].message)


def test_repr_keeps_the_password():
    assert "hunter2" not in repr(parse_url("mysql://u:hunter2@db/x"))


def test_a_missing_driver_names_the_extra(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "pymysql", None)
    with pytest.raises(ImportError, match=r"hecache\[mysql\]"):
        MySQLURL(unix_socket=str(tmp_path / "socket")).connect()


def test_a_missing_certificate(tmp_path):
    address = parse_url(f"mysql://?unix_socket={tmp_path}/socket&ssl_ca={tmp_path}/absent")
    with pytest.raises(ValueError, match="readable PEM"):
        address.connect()


def test_an_awkward_password(server):
    password = "p@ss/wörd#€?"
    server.run("CREATE USER awkward@localhost IDENTIFIED BY %s", [password])
    with parse_url(server.url(user=f"awkward:{quote(password, safe='')}")).connect() as connection:
        cursor = connection.cursor()
        cursor.execute("SELECT CURRENT_USER()")
        assert cursor.fetchone() == ("awkward@localhost",)
    server.run("DROP USER awkward@localhost")


def test_required_tls_does_not_fall_back_to_clear_text(server):
    with pytest.raises(pymysql.OperationalError, match="SSL is required"):
        parse_url(server.url() + "&ssl_mode=required").connect()


def test_certificates_are_checked(own_server, tmp_path):
    def certificate(name):
        path = tmp_path / f"{name}.pem"
        request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
        names = ["-subj", f"/CN={name}", "-addext", f"subjectAltName=DNS:{name}"]
        files = ["-out", path, "-keyout", f"{path}.key"]
        subprocess.run([*request.split(), *names, *files], check=True, capture_output=True)
        return path

    def cipher(options):
        with parse_url(f"{server.url()}&{options}").connect() as connection:
            cursor = connection.cursor()
            cursor.execute("SHOW STATUS LIKE 'Ssl_cipher'")
            return cursor.fetchone()[1]

    # The URL says localhost, and so names another host than the server's certificate does.
    own, other = certificate("payroll"), certificate("other")
    with own_server(options=[f"--ssl-cert={own}", f"--ssl-key={own}.key"]) as server:
        assert not cipher("ssl_mode=disabled")
        assert cipher("ssl_mode=required")
        assert cipher(f"ssl_mode=verify_ca&ssl_ca={own}")
        with pytest.raises(pymysql.OperationalError, match="Hostname mismatch"):
            cipher(f"ssl_ca={own}")
        with pytest.raises(pymysql.OperationalError, match="verify failed"):
            cipher(f"ssl_mode=verify_ca&ssl_ca={other}")
