import org.junit.jupiter.api.Assertions;
import org.junit.jupiter.api.Test;

/**
 * A test that must fail. The driver gives the class and the method new names, of the same length,
 * for each run.
 */
public class PlantedJupiter {
  @Test
  public void plantedMethod0() {
    Assertions.assertEquals("expected", "actual");
  }
}
