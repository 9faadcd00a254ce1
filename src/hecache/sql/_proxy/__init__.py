"""A server of MySQL's protocol that holds the key, with a thread and a Database for each client.

mysql-mimic builds the packets, encodes the rows and checks the password. Its own server loop is not
used: in 3.0.5 that goes on serving a client whose password was wrong, never ends on a login that is
cut short, reads packets of any size, and pastes parameters into the statement's text.
"""
