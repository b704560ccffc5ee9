import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;

/** Usage: TrustStore PEM_BUNDLE STORE. keytool would take one run for each certificate. */
class TrustStore {
    public static void main(String[] args) throws Exception {
        var store = KeyStore.getInstance("JKS");
        store.load(null, null);
        try (var in = new FileInputStream(args[0]); var out = new FileOutputStream(args[1])) {
            for (var authority : CertificateFactory.getInstance("X.509").generateCertificates(in)) {
                store.setCertificateEntry("authority-" + store.size(), authority);
            }
            store.store(out, "changeit".toCharArray()); // The JDK's well-known default.
        }
    }
}
