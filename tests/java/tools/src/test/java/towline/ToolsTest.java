package towline;

import org.junit.jupiter.api.Nested;

/** All cases are in one test class, since ActiveMQ's console takes seconds to start. */
class ToolsTest extends Comparison {
    @Nested
    class Jolokia extends JolokiaCases {}

    @Nested
    class Pages extends PageCases {}

    @Nested
    class Messages extends MessageCases {}
}
