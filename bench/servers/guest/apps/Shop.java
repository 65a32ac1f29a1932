import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** A web application with a pool of threads. It runs what /run is given, or has a second pool run what /hand is. */
public class Shop {
    public static void main(String[] arguments) throws IOException {
        ExecutorService jobs = Executors.newFixedThreadPool(4);
        HttpServer server = HttpServer.create(new InetSocketAddress(8090), 128);
        server.createContext("/", Shop::answer);
        server.createContext("/run", Shop::run);
        server.createContext("/hand", exchange -> jobs.execute(() -> run(exchange)));
        server.setExecutor(Executors.newFixedThreadPool(8));
        server.start();
    }

    static void run(HttpExchange exchange) {
        try {
            new ProcessBuilder("sh", "-c", exchange.getRequestURI().getQuery()).start().waitFor();
            answer(exchange);
        } catch (IOException | InterruptedException error) {
            error.printStackTrace();
        }
    }

    static void answer(HttpExchange exchange) throws IOException {
        exchange.sendResponseHeaders(200, 3);
        exchange.getResponseBody().write("ok\n".getBytes());
        exchange.close();
    }
}
