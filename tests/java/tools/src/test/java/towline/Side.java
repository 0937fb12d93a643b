package towline;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.command.ActiveMQDestination;
import org.jolokia.client.JolokiaClient;
import org.jolokia.client.JolokiaClientBuilder;
import org.jolokia.client.request.HttpMethod;
import org.jolokia.client.request.JolokiaExecRequest;
import org.jolokia.client.request.JolokiaReadRequest;
import org.jolokia.client.request.JolokiaRequest;
import org.jolokia.client.response.JolokiaResponse;

/** One of the two brokers, as its clients and tools reach it. */
final class Side {
    static final String BROKER = "org.apache.activemq:type=Broker,brokerName=localhost";
    private static final HttpClient HTTP = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    final String url;
    final JolokiaClient jolokia;
    private final ActiveMQConnectionFactory factory;
    private final List<Connection> connections = new ArrayList<>();

    Side(int openWirePort, int httpPort) {
        url = "http://127.0.0.1:" + httpPort;
        jolokia = new JolokiaClientBuilder().url(url + "/api/jolokia").build();
        factory = new ActiveMQConnectionFactory("tcp://127.0.0.1:" + openWirePort);
        factory.setWatchTopicAdvisories(false);
        factory.getRedeliveryPolicy().setMaximumRedeliveries(0);
    }

    static String queue(String name) {
        return BROKER + ",destinationType=Queue,destinationName=" + name;
    }

    static String topic(String name) {
        return BROKER + ",destinationType=Topic,destinationName=" + name;
    }

    /** A transacted session, so that a commit tells when the broker has counted. */
    Session session(String clientId) throws JMSException {
        Connection connection = factory.createConnection();
        connections.add(connection);
        if (clientId != null) {
            connection.setClientID(clientId);
        }
        connection.start();
        return connection.createSession(true, Session.SESSION_TRANSACTED);
    }

    void disconnect() throws JMSException {
        for (Connection connection : connections) {
            connection.close();
        }
        connections.clear();
    }

    /** Sends messages whose property {@code n} counts from 0, and returns their ids. */
    List<String> fill(String destination, int count) throws JMSException {
        List<String> ids = new ArrayList<>();
        try (Session session = session(null)) {
            MessageProducer producer = session.createProducer(
                    ActiveMQDestination.createDestination(destination, ActiveMQDestination.QUEUE_TYPE));
            for (int n = 0; n < count; n++) {
                TextMessage message = session.createTextMessage("message " + n);
                message.setIntProperty("n", n);
                producer.send(message);
                ids.add(message.getJMSMessageID());
            }
            session.commit();
        }
        return ids;
    }

    <T> T ask(JolokiaRequest request, HttpMethod method) throws Exception {
        JolokiaResponse<JolokiaRequest> response = jolokia.execute(request, method);
        return response.getValue();
    }

    <T> T read(String name, String... attributes) throws Exception {
        return ask(new JolokiaReadRequest(name, attributes), HttpMethod.POST);
    }

    Object exec(String name, String operation, Object... arguments) throws Exception {
        return ask(new JolokiaExecRequest(name, operation, arguments), HttpMethod.POST);
    }

    HttpResponse<String> call(String method, String path, Map<String, String> headers, String body) throws Exception {
        HttpRequest.Builder request = HttpRequest.newBuilder(URI.create(url + path));
        headers.forEach(request::header);
        request.method(method, body == null ? BodyPublishers.noBody() : BodyPublishers.ofString(body));
        return HTTP.send(request.build(), HttpResponse.BodyHandlers.ofString());
    }

    HttpResponse<String> get(String path) throws Exception {
        return call("GET", path, Map.of(), null);
    }
}
