"""The commands of a client that has logged in, and the packets that answer them."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator

from mysql_mimic import packets
from mysql_mimic.prepared import PreparedStatement
from mysql_mimic.types import Commands, ComStmtExecuteFlags, ServerStatus, uint_len

from hecache.sql._proxy import results, text
from hecache.sql._proxy.client import Client
from hecache.sql._proxy.login import CAPABILITIES
from hecache.sql._proxy.prepared import Prepared
from hecache.sql._proxy.refusals import Code, Refusal, log, refusal
from hecache.sql._proxy.results import Done, Rows
from hecache.sql._proxy.wire import Fields, Wire, malformed, too_large

_MAX_PREPARED = 1024
# The protocol counts them in two bytes.
_MAX_PARAMETERS = 2**16 - 1
_UNANSWERED = (Commands.COM_STMT_SEND_LONG_DATA, Commands.COM_STMT_CLOSE)


class Connection:
    def __init__(self, wire: Wire, client: Client, max_packet: int) -> None:
        self._wire, self._client, self._max_packet = wire, client, max_packet
        self._prepared: dict[int, Prepared] = {}
        self._numbers = itertools.count(1)

    def serve(self) -> None:
        """Accepts the login, and returns when the client quits."""
        self._wire.write([self._ok()])
        while True:
            fields = Fields(self._wire.read(self._max_packet, starts=True))
            if (command := fields.number(1)) == Commands.COM_QUIT:
                return
            try:
                answer = self._answer(command, fields)
            except Exception as error:
                own = refusal(error)
                log.debug("connection %d: error %d", self._client.settings.identity, own.number)
                if command not in _UNANSWERED:
                    self._wire.refuse(own, self._codec)
            else:
                self._wire.write(answer)

    @property
    def _codec(self) -> str:
        return self._client.settings.codec

    def _ok(self, rows: int = 0, serial: int = 0) -> bytes:
        status = self._client.status
        return packets.make_ok(CAPABILITIES, status, affected_rows=rows, last_insert_id=serial)

    def _end(self, flags: int = 0) -> bytes:
        return packets.make_eof(CAPABILITIES, self._client.status, flags=int(flags))

    def _text(self, data: bytes) -> str:
        """A quoted string may hold any bytes, so those that are not text are kept as surrogates."""
        return data.decode(self._codec, "surrogateescape")

    def _answer(self, command: int, fields: Fields) -> Iterable[bytes]:
        """Whatever may fail is done before the first packet is sent."""
        client = self._client
        match command:
            case Commands.COM_QUERY:
                return self._outcome(client.run(self._text(fields.rest()), []), binary=False)
            case Commands.COM_STMT_PREPARE:
                return self._prepare(self._text(fields.rest()))
            case Commands.COM_STMT_EXECUTE:
                return self._execute(self._statement(fields), fields)
            case Commands.COM_STMT_FETCH:
                return self._fetch(self._statement(fields), fields.number(4))
            case Commands.COM_STMT_SEND_LONG_DATA:
                self._add_piece(self._statement(fields), fields.number(2), fields.rest())
                return []
            case Commands.COM_STMT_CLOSE:
                self._prepared.pop(fields.number(4), None)
                return []
            case Commands.COM_FIELD_LIST:
                columns = client.columns(self._text(fields.terminated()))
                # Each definition ends in the column's default, and 0xFB stands for NULL.
                listed = (results.definition(each, self._codec) + b"\xfb" for each in columns)
                return [*listed, self._end()]
            case Commands.COM_STMT_RESET:
                self._statement(fields).reset()
            case Commands.COM_INIT_DB:
                client.settings.use(self._text(fields.rest()))
            case Commands.COM_RESET_CONNECTION:
                self._prepared.clear()
                client.reset()
            case Commands.COM_PING:
                pass
            case _:
                raise Refusal(Code.UNKNOWN_COMMAND, f"command {command} is not supported")
        return [self._ok()]

    def _head(self, rows: Rows, flags: int = 0) -> list[bytes]:
        definitions = (results.definition(each, self._codec) for each in rows.columns)
        return [uint_len(len(rows.columns)), *definitions, self._end(flags)]

    def _outcome(self, outcome: Rows | Done, *, binary: bool) -> Iterable[bytes]:
        if isinstance(outcome, Done):
            return [self._ok(*outcome)]
        rows = results.encoded(outcome, self._codec, binary=binary)
        return itertools.chain(self._head(outcome), rows, [self._end()])

    def _statement(self, fields: Fields) -> Prepared:
        if (number := fields.number(4)) not in self._prepared:
            raise Refusal(Code.UNKNOWN_STATEMENT, f"no statement {number} is prepared; prepare it")
        return self._prepared[number]

    def _prepare(self, sql: str) -> list[bytes]:
        if len(self._prepared) >= _MAX_PREPARED:
            raise Refusal(
                Code.TOO_MANY_STATEMENTS,
                f"a connection may have {_MAX_PREPARED:,} prepared statements; close some",
            )
        if (count := text.count_parameters(sql)) > _MAX_PARAMETERS:
            raise Refusal(
                Code.UNSUPPORTED, f"a statement may have {_MAX_PARAMETERS:,} parameters; split it"
            )
        number = next(self._numbers)
        self._prepared[number] = Prepared(sql, count)
        # The types of the results depend on the parameters, so they come with each execution.
        answer = [packets.make_com_stmt_prepare_ok(PreparedStatement(number, "", count))]
        parameter = results.definition(results.Column("?", "text"), self._codec)
        return [*answer, *[parameter] * count, self._end()] if count else answer

    def _add_piece(self, statement: Prepared, position: int, piece: bytes) -> None:
        """This command has no answer, so a failure waits for the execution."""
        if position >= statement.count:
            statement.failure = malformed()
        elif statement.size + len(piece) > self._max_packet:
            statement.failure = too_large(self._max_packet)
        else:
            statement.pieces.setdefault(position, bytearray()).extend(piece)
            statement.size += len(piece)

    def _execute(self, statement: Prepared, fields: Fields) -> Iterable[bytes]:
        flags, _ = fields.number(1), fields.take(4)
        outcome = self._client.run(statement.sql, statement.values(fields, self._codec))
        if isinstance(outcome, Done) or not flags & ComStmtExecuteFlags.CURSOR_TYPE_READ_ONLY:
            return self._outcome(outcome, binary=True)
        statement.cursor = results.encoded(outcome, self._codec, binary=True)
        return self._head(outcome, ServerStatus.SERVER_STATUS_CURSOR_EXISTS)

    def _fetch(self, statement: Prepared, count: int) -> list[bytes]:
        cursor: Iterator[bytes] | None = statement.cursor
        if cursor is None:
            raise Refusal(Code.UNKNOWN_STATEMENT, "the statement has no open cursor; execute it")
        if len(rows := list(itertools.islice(cursor, count))) == count:
            return [*rows, self._end(ServerStatus.SERVER_STATUS_CURSOR_EXISTS)]
        statement.cursor = None
        return [*rows, self._end(ServerStatus.SERVER_STATUS_LAST_ROW_SENT)]
