import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** Burns the processor, allocates and contends for a monitor, for some seconds of CPU or else until its input ends. */
public final class Shop {
    private static final Object LEDGER = new Object();
    private static volatile Object kept;
    private static volatile long sum;

    private static void priceOrders() {
        long total = 0;
        for (long i = 0; i < 4_000_000; i++) {
            total = (total * 31 + i) ^ (total >> 7);
        }
        sum = total;
    }

    private static void cacheRows() {
        for (int i = 0; i < 64; i++) {
            kept = new byte[64 * 1024];
        }
    }

    private static void pause(long milliseconds) {
        try {
            Thread.sleep(milliseconds);
        } catch (InterruptedException interrupted) {
            throw new IllegalStateException(interrupted);
        }
    }

    private static void holdLedger() {
        while (true) {
            synchronized (LEDGER) {
                pause(40);
            }
            pause(5);
        }
    }

    private static Thread begin(String name, Runnable work) {
        Thread thread = new Thread(work, name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    private static void serve(long cpuSeconds) {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        while (threads.getCurrentThreadCpuTime() / 1_000_000_000 < cpuSeconds) {
            priceOrders();
            cacheRows();
        }
    }

    public static void main(String[] arguments) throws InterruptedException, IOException {
        begin("clerk", Shop::holdLedger);
        begin("clerk", Shop::holdLedger);
        if (arguments.length > 0) {
            begin("pricer", () -> serve(Long.parseLong(arguments[0]))).join();
        } else {
            begin("pricer", () -> serve(Long.MAX_VALUE));
            System.in.readAllBytes();
        }
        System.gc();
    }
}
