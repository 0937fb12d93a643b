package towline;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.dubbo.common.URL;
import org.apache.dubbo.config.ApplicationConfig;
import org.apache.dubbo.config.ProtocolConfig;
import org.apache.dubbo.config.RegistryConfig;
import org.apache.dubbo.config.ServiceConfig;
import org.apache.dubbo.config.bootstrap.DubboBootstrap;

/** Serves {@link Values} and {@link Orders}. The arguments are the test bed's NAME=VALUE settings. */
final class Provider {
    public static void main(String[] arguments) throws Exception {
        Exit.onFailureOf(Thread.currentThread());
        Loopback.confine();
        Settings settings = Settings.of(arguments);
        System.setProperty("dubbo.service.shutdown.wait", "3000");

        ApplicationConfig application = new ApplicationConfig(settings.get("application"));
        application.setRegisterMode(settings.get("layout", "all"));
        application.setMetadataType(settings.get("metadata", "local"));
        DubboBootstrap dubbo = DubboBootstrap.getInstance()
                .application(application)
                .registry(new RegistryConfig(settings.get("registry", RegistryConfig.NO_AVAILABLE)));
        for (String name : settings.get("protocols", "dubbo,tri").split(",")) {
            ProtocolConfig protocol = new ProtocolConfig(name, settings.number(name));
            protocol.setThreadpool("counting");
            dubbo.protocol(protocol);
        }

        dubbo.service(service(Values.class, new ValuesService(), ""));
        if (!settings.all("extras").isEmpty()) {
            dubbo.service(service(Extras.class, new ExtrasService(), ""));
        }
        Stall stall = Stall.watch();
        List<String> exports = settings.all("export");
        for (String export : exports.isEmpty() ? List.of("") : exports) {
            dubbo.service(service(Orders.class, new OrdersService(settings.get("name"), export, stall), export));
        }

        dubbo.start();
        System.out.println("serving");
        dubbo.await();
    }

    /** The query has the service's parameters, as they will stand in its URL. */
    private static <T> ServiceConfig<T> service(Class<T> type, T implementation, String query) {
        Map<String, String> parameters = new HashMap<>(URL.valueOf("any://any?warmup=0&" + query).getParameters());
        ServiceConfig<T> service = new ServiceConfig<>();
        service.setInterface(type);
        service.setRef(implementation);
        service.setGroup(parameters.remove("group"));
        service.setVersion(parameters.remove("version"));
        service.setParameters(parameters);
        return service;
    }
}
