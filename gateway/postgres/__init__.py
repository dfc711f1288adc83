"""The PostgreSQL side: `relay` accepts, `greeting` and `login` start a connection, `connection` moves its bytes."""
