package fixmine;

import java.io.ByteArrayInputStream;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.security.KeyStore;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * {@code TrustStore BUNDLE STORE}: make a trust store, which is all that Java reads, from a bundle
 * in PEM.
 */
public final class TrustStore {
  private TrustStore() {}

  public static void main(String[] arguments) throws Exception {
    KeyStore store = KeyStore.getInstance("JKS");
    store.load(null, null);
    String bundle =
        new String(Files.readAllBytes(Paths.get(arguments[0])), StandardCharsets.ISO_8859_1);
    Matcher found =
        Pattern.compile("-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----")
            .matcher(bundle);
    while (found.find()) {
      ByteArrayInputStream text =
          new ByteArrayInputStream(found.group().getBytes(StandardCharsets.ISO_8859_1));
      try {
        store.setCertificateEntry(
            "at " + found.start(),
            CertificateFactory.getInstance("X.509").generateCertificate(text));
      } catch (CertificateException error) {
        System.err.println(
            "A certificate that Java cannot read is left out: " + error.getMessage());
      }
    }
    try (OutputStream out = Files.newOutputStream(Paths.get(arguments[1]))) {
      store.store(out, new char[0]);
    }
  }
}
