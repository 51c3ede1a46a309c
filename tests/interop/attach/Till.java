import java.lang.management.ManagementFactory;
import java.util.Scanner;
import java.util.function.LongUnaryOperator;

/** For each line of its input, works for that many milliseconds of CPU, in three methods that take turns. */
class Till {
    static long price(long value) {
        for (int round = 0; round < 100000; round++) value = value * 31 + (value >> 7);
        return value;
    }

    static long tax(long value) {
        for (int round = 0; round < 100000; round++) value = (value ^ value >> 3) + round;
        return value;
    }

    static long receipt(long value) {
        for (int round = 0; round < 100000; round++) value = value * value + round;
        return value;
    }

    static long serve(LongUnaryOperator work, double milliseconds) {
        var clock = ManagementFactory.getThreadMXBean();
        long value = 1;
        for (double end = clock.getCurrentThreadCpuTime() + 1e6 * milliseconds; clock.getCurrentThreadCpuTime() < end;)
            for (int round = 0; round < 20; round++) value = work.applyAsLong(value);
        return value;
    }

    public static void main(String[] arguments) {
        for (var input = new Scanner(System.in); input.hasNextInt();) {
            int time = input.nextInt();
            System.out.println(serve(Till::price, 0.5 * time) + serve(Till::tax, 0.3 * time) + serve(Till::receipt, 0.2 * time));
        }
    }
}
