import java.sql.*;
import java.util.Properties;
import org.postgresql.PGConnection;

/** Runs the scenario named by its argument against the server that libpq's variables name. */
public class Jdbc {
    public static void main(String[] arguments) throws Exception {
        var env = System.getenv();
        var login = new Properties();
        login.put("user", env.get("PGUSER"));
        login.put("password", env.get("PGPASSWORD"));
        login.put("options", env.get("PGOPTIONS"));
        var url = "jdbc:postgresql://" + env.get("PGHOST") + ":" + env.get("PGPORT") + "/" + env.get("PGDATABASE");
        try (var connection = DriverManager.getConnection(url, login)) {
            Jdbc.class.getDeclaredMethod(arguments[0], Connection.class).invoke(null, connection);
        }
    }

    static void session(Connection connection) throws SQLException {
        prepared(connection);
        connection.createStatement().execute("SELECT 1; SELECT id FROM sales");
        connection.setAutoCommit(false);
        batch(connection);
        fetches(connection);
        var savepoint = connection.setSavepoint();
        connection.createStatement().execute("DELETE FROM notes");
        connection.rollback(savepoint);
        connection.commit();
        System.out.println(connection.isValid(10));
        largeObject(connection);
    }

    static void prepared(Connection connection) throws SQLException {
        var statement = connection.prepareStatement("SELECT region FROM sales WHERE id = ?");
        for (int id = 1; id <= 7; id++) {
            statement.setInt(1, id);
            statement.executeQuery().getMetaData().isNullable(1);
        }
        connection.getMetaData().getColumns(null, "public", "sales", null);
        System.out.println(connection.unwrap(PGConnection.class).getParameterStatus("lineage.query_id"));
    }

    static void batch(Connection connection) throws SQLException {
        var statement = connection.prepareStatement("INSERT INTO notes VALUES (?, 'batch')");
        for (int id = 1; id <= 3; id++) {
            statement.setInt(1, id);
            statement.addBatch();
        }
        statement.executeBatch();
    }

    static void fetches(Connection connection) throws SQLException {
        var statement = connection.createStatement();
        statement.setFetchSize(10);
        var rows = statement.executeQuery("SELECT id FROM sales");
        connection.createStatement().executeQuery("SELECT id FROM notes");
        System.out.println(count(rows));
        var limited = connection.createStatement();
        limited.setMaxRows(2);
        System.out.println(count(limited.executeQuery("SELECT id FROM sales")));
    }

    /** Large objects travel in FunctionCall messages. */
    static void largeObject(Connection connection) throws SQLException {
        var objects = connection.unwrap(PGConnection.class).getLargeObjectAPI();
        var object = objects.open(objects.createLO());
        object.write("large".getBytes());
        object.seek(0);
        System.out.println(new String(object.read(5)));
        connection.rollback();
    }

    static void cancel(Connection connection) throws SQLException {
        var statement = connection.createStatement();
        var rows = statement.executeQuery("SELECT pg_backend_pid()");
        rows.next();
        System.out.println(rows.getInt(1) == connection.unwrap(PGConnection.class).getBackendPID());
        statement.setQueryTimeout(1);
        try {
            statement.execute("SELECT pg_sleep(60)");
        } catch (SQLException error) {
            System.out.println(error.getSQLState());
        }
    }

    static void largeBind(Connection connection) throws SQLException {
        var statement = connection.prepareStatement("SELECT octet_length(?) FROM sales WHERE id = 1");
        statement.setBytes(1, new byte[40_000_000]);
        var rows = statement.executeQuery();
        rows.next();
        System.out.println(rows.getInt(1));
    }

    static int count(ResultSet rows) throws SQLException {
        int count = 0;
        while (rows.next()) count++;
        return count;
    }
}
