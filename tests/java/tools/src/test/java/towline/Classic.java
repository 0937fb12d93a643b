package towline;

import java.nio.file.Path;
import java.util.logging.Level;
import java.util.logging.Logger;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.web.MessageServlet;
import org.apache.catalina.Context;
import org.apache.catalina.startup.Tomcat;
import org.jolokia.server.core.http.AgentServlet;

/** ActiveMQ Classic with its web console at /admin, and Jolokia and its REST calls at /api, as it is shipped. */
final class Classic {
    private final BrokerService broker = new BrokerService();
    private final Tomcat tomcat = new Tomcat();

    Classic(String name, Path folder) throws Exception {
        broker.setBrokerName(name);
        broker.setDataDirectoryFile(folder.toFile());
        broker.setUseShutdownHook(false);
        // Towline leaves advisories out of its counts.
        broker.setAdvisorySupport(false);
        broker.getManagementContext().setCreateConnector(false);
        // Limits that the disk cannot meet would fail the health probe.
        broker.getSystemUsage().getStoreUsage().setLimit(100L << 20);
        broker.getSystemUsage().getTempUsage().setLimit(100L << 20);
        broker.addConnector("tcp://127.0.0.1:0");
        broker.start();

        Logger.getLogger("").setLevel(Level.SEVERE);
        System.setProperty("webconsole.type", "invm");
        tomcat.setBaseDir(folder.toString());
        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        tomcat.addWebapp("/admin", System.getProperty("console"));
        Context api = tomcat.addContext("/api", null);
        Tomcat.addServlet(api, "jolokia", new AgentServlet()).addInitParameter("allowErrorDetails", "false");
        Tomcat.addServlet(api, "message", new MessageServlet()).setAsyncSupported(true);
        api.addServletMapping("/jolokia/*", "jolokia");
        api.addServletMapping("/message/*", "message");
        tomcat.start();
    }

    int openWirePort() throws Exception {
        return broker.getTransportConnectors().get(0).getConnectUri().getPort();
    }

    int httpPort() {
        return tomcat.getConnector().getLocalPort();
    }

    void stop() throws Exception {
        tomcat.stop();
        broker.stop();
    }
}
