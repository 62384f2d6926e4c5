"""The sources of `java_project`, built by Gradle."""

from support.samples import java_project

BASE = {
    **{path: text for path, text in java_project.BASE.items() if "/src/" in path},
    ".gitignore": "build/\n.gradle/\n",
    "gradle/wrapper/gradle-wrapper.properties": "distributionUrl=https\\://example.invalid/gradle-8.14-bin.zip\n",
    "gradle/libs.versions.toml": '[libraries]\njupiter = "org.junit.jupiter:junit-jupiter:5.10.2"\n',
    "settings.gradle": """\
rootProject.name = 'shop'
include 'core', 'till'
dependencyResolutionManagement {
  repositories {
    maven {
      url = 'https://example.invalid/snapshots'
      credentials { username = 'someone'; password = 'unused' }
    }
    mavenCentral()
  }
}
""",
    "core/build.gradle": """\
plugins { id 'java-library'; id 'jacoco' }
group = 'example.shop'
java.toolchain { languageVersion = JavaLanguageVersion.of(17); vendor = JvmVendorSpec.AMAZON }
dependencies { testImplementation libs.jupiter }
processResources { expand(currency: 'EUR') }
test {
  useJUnitPlatform { excludeTags 'slow' }
  systemProperty 'shop.name', 'Corner Shop'
  environment 'SHOP_CURRENCY', 'EUR'
  finalizedBy jacocoTestReport
}
""",
    "till/build.gradle": """\
plugins { id 'application' }
java.sourceCompatibility = JavaVersion.VERSION_17
dependencies {
  implementation project(':core')
  compileOnly 'org.projectlombok:lombok:1.18.38'
  annotationProcessor 'org.projectlombok:lombok:1.18.38'
  testImplementation 'junit:junit:4.13.2'
}
""",
    "core/src/test/java/shop/Contract.java": """\
package shop;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Test;

abstract class Contract {
  @Test
  void hasTheSettingsOfGradle() {
    assertEquals("Corner Shop EUR", System.getProperty("shop.name") + " " + System.getenv("SHOP_CURRENCY"));
  }
}
""",
}
