package towline;

import java.util.Arrays;
import java.util.List;

/** A program's NAME=VALUE arguments. A name may be repeated. */
record Settings(List<String> arguments) {
    static Settings of(String... arguments) {
        return new Settings(Arrays.asList(arguments));
    }

    List<String> all(String name) {
        return arguments.stream()
                .filter(argument -> argument.startsWith(name + "="))
                .map(argument -> argument.substring(name.length() + 1))
                .toList();
    }

    /** The last value of this name. */
    String get(String name, String fallback) {
        return all(name).stream().reduce((first, second) -> second).orElse(fallback);
    }

    String get(String name) {
        String value = get(name, null);
        if (value == null) {
            throw new IllegalArgumentException("the setting " + name + " is missing");
        }
        return value;
    }

    int number(String name) {
        return Integer.parseInt(get(name));
    }
}
