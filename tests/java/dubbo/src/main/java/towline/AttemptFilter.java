package towline;

import org.apache.dubbo.common.extension.Activate;
import org.apache.dubbo.rpc.Filter;
import org.apache.dubbo.rpc.Invocation;
import org.apache.dubbo.rpc.Invoker;
import org.apache.dubbo.rpc.Result;

/** Counts each request that has a call id, ahead of the filters that may refuse it. */
@Activate(group = "provider", order = -200_000)
public final class AttemptFilter implements Filter {
    @Override
    public Result invoke(Invoker<?> invoker, Invocation invocation) {
        String id = invocation.getAttachment("call-id");
        if (id != null) {
            Tally.ATTEMPTS.add(id);
        } else if (invoker.getInterface() == Orders.class) {
            Object[] arguments = invocation.getArguments();
            if (invocation.getMethodName().equals("$invoke")) {
                arguments = (Object[]) arguments[2];
            }
            if (arguments != null && arguments.length > 0) {
                Tally.ATTEMPTS.add(String.valueOf(arguments[0]));
            }
        }
        return invoker.invoke(invocation);
    }
}
