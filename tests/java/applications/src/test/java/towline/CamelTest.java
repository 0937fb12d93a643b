package towline;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.camel.CamelContext;
import org.apache.camel.ExchangePattern;
import org.apache.camel.ProducerTemplate;
import org.apache.camel.builder.RouteBuilder;
import org.apache.camel.component.activemq6.ActiveMQComponent;
import org.apache.camel.impl.DefaultCamelContext;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Camel routes on its ActiveMQ component. */
class CamelTest extends BrokerFixture {
    private final CamelContext camel = new DefaultCamelContext();

    @BeforeEach
    void startRoutes() throws Exception {
        ActiveMQComponent component = ActiveMQComponent.activeMQComponent(url());
        component.setReceiveTimeout(100);
        camel.addComponent("activemq", component);
        RouteBuilder.addRoutes(camel, routes -> {
            routes.from("activemq:quotes?concurrentConsumers=3")
                    .to(ExchangePattern.InOut, "activemq:stock")
                    .setBody(routes.simple("price of ${body}"));
            routes.from("activemq:stock").setBody(routes.simple("${body} in stock"));
        });
        camel.start();
    }

    @AfterEach
    void stopRoutes() {
        camel.stop();
    }

    /** Replies come on a temporary queue, on a queue of the requester's own, or by selector on a shared one. */
    @ParameterizedTest
    @ValueSource(strings = {
        "replyToType=Temporary", "replyToType=Exclusive&replyTo=replies", "replyToType=Shared&replyTo=replies"
    })
    void eachRequestGetsItsOwnReplyThroughTwoRoutes(String options) throws Exception {
        ProducerTemplate requester = camel.createProducerTemplate();
        List<String> items = numbers(0, 20);
        List<CompletableFuture<Object>> replies =
                items.stream().map(item -> requester.asyncRequestBody("activemq:quotes?" + options, item)).toList();

        assertEquals(
                items.stream().map(item -> "price of " + item + " in stock").toList(),
                replies.stream().map(CompletableFuture::join).toList());
        camel.stop();
        for (String queue : List.of("quotes", "stock", "replies")) {
            assertHolds(new ActiveMQQueue(queue), List.of());
        }
    }
}
