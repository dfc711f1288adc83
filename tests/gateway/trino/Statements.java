import io.airlift.units.Duration;
import io.trino.client.ClientSession;
import io.trino.client.QueryError;
import io.trino.client.StatementClient;
import io.trino.client.StatementClientFactory;
import java.net.URI;
import java.time.ZoneId;
import java.util.HashMap;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import okhttp3.OkHttpClient;

/** Runs statements in one session, as Trino's CLI does, and prints each one's id, rows and error. */
public class Statements {
    public static void main(String[] arguments) {
        OkHttpClient http = new OkHttpClient();
        ClientSession session = ClientSession.builder()
                .server(URI.create(arguments[0]))
                .principal(Optional.of("alice"))
                .source("java-client")
                .clientTags(Set.of("nightly"))
                .timeZone(ZoneId.of("UTC"))
                .locale(Locale.ENGLISH)
                .clientRequestTimeout(Duration.valueOf("1m"))
                .build();
        for (int index = 1; index < arguments.length; index++) {
            try (StatementClient client = StatementClientFactory.newStatementClient(http, session, arguments[index])) {
                run(client);
                session = after(client, session);
            }
        }
        System.exit(0);
    }

    private static void run(StatementClient client) {
        int rows = 0;
        for (; client.isRunning(); client.advance()) {
            if (client.currentData().getData() != null) {
                for (Object row : client.currentData().getData()) {
                    rows++;
                }
            }
        }
        QueryError error = client.finalStatusInfo().getError();
        System.out.println(client.finalStatusInfo().getId() + " " + rows + " " + (error == null ? "ok" : error.getErrorName()));
    }

    private static ClientSession after(StatementClient client, ClientSession session) {
        var prepared = new HashMap<>(session.getPreparedStatements());
        prepared.putAll(client.getAddedPreparedStatements());
        ClientSession.Builder next = ClientSession.builder(session).preparedStatements(prepared);
        client.getSetCatalog().ifPresent(next::catalog);
        client.getSetSchema().ifPresent(next::schema);
        if (client.getStartedTransactionId() != null || client.isClearTransactionId()) {
            next.transactionId(client.getStartedTransactionId());
        }
        return next.build();
    }
}
