package towline;

/** Ends a program that has failed, which Dubbo's threads would otherwise keep alive. */
final class Exit {
    private Exit() {}

    static void onFailureOf(Thread thread) {
        thread.setUncaughtExceptionHandler((failed, failure) -> with(failure));
    }

    static void with(Throwable failure) {
        failure.printStackTrace();
        Runtime.getRuntime().halt(1);
    }
}
