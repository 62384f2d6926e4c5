import org.junit.Assert;
import org.junit.Test;

/** As {@code PlantedJupiter}, for JUnit 4. */
public class PlantedVintage {
  @Test
  public void plantedMethod0() {
    Assert.assertEquals("expected", "actual");
  }
}
