package fixmine;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import org.apache.maven.AbstractMavenLifecycleParticipant;
import org.apache.maven.MavenExecutionException;
import org.apache.maven.execution.MavenSession;
import org.apache.maven.model.Plugin;
import org.apache.maven.model.PluginExecution;
import org.apache.maven.plugin.PluginResolutionException;
import org.apache.maven.plugin.internal.PluginDependenciesResolver;
import org.apache.maven.project.MavenProject;
import org.codehaus.plexus.util.xml.Xpp3Dom;
import org.eclipse.aether.DefaultRepositorySystemSession;
import org.eclipse.aether.RepositorySystem;
import org.eclipse.aether.artifact.DefaultArtifact;
import org.eclipse.aether.repository.RemoteRepository;
import org.eclipse.aether.resolution.ArtifactRequest;
import org.eclipse.aether.resolution.ArtifactResolutionException;

/**
 * Takes goals out of the build, keeps Maven to the trusted repositories, and fetches what the job
 * lists.
 */
public final class Participant extends AbstractMavenLifecycleParticipant {
  private RepositorySystem repositories;
  private PluginDependenciesResolver plugins;

  @Override
  public void afterSessionStart(MavenSession session) {
    if (Journal.isOnline()) {
      ((DefaultRepositorySystemSession) session.getRepositorySession())
          .setMirrorSelector(new Trusted(session));
    }
  }

  @Override
  public void afterProjectsRead(MavenSession session) throws MavenExecutionException {
    try {
      Pattern leftOut = leftOut();
      for (MavenProject project : session.getProjects()) {
        Journal.write(
            "event",
            "module",
            "directory",
            project.getBasedir(),
            "pom",
            project.getFile(),
            "name",
            project.getGroupId() + ":" + project.getArtifactId(),
            "version",
            project.getVersion());
        project.getBuild().getPlugins().removeIf(plugin -> leaveOut(plugin, project, leftOut));
        project.getBuild().flushPluginMap();
      }
      if (Journal.isOnline()) {
        fetch(session, session.getTopLevelProject());
      }
    } catch (IOException | ArtifactResolutionException | PluginResolutionException error) {
      throw new MavenExecutionException(error.getMessage(), error);
    }
  }

  /** {@code plugin:goal@execution}, in a form that is also a pattern for itself. */
  static String nameOf(String plugin, String goal, String execution) {
    return (plugin + ":" + goal + "@" + execution).replaceAll("[^\\w:@-]", ".");
  }

  /** The file has the goals that were found to fail only once there was no network. */
  private static Pattern leftOut() throws IOException {
    List<String> patterns = new ArrayList<>();
    patterns.add(System.getenv().getOrDefault("FIXMINE_LEFT_OUT", ""));
    Path more = Paths.get(System.getenv().getOrDefault("FIXMINE_LEFT_OUT_FILE", ""));
    if (Journal.JOB == null && Files.isRegularFile(more)) {
      patterns.addAll(Files.readAllLines(more));
    }
    return Pattern.compile(String.join("|", patterns));
  }

  /** Returns whether the plugin is left with nothing to do. */
  private static boolean leaveOut(Plugin plugin, MavenProject project, Pattern leftOut) {
    boolean hasLost = false;
    boolean hasGoals = false;
    for (PluginExecution execution : plugin.getExecutions()) {
      for (String goal : new ArrayList<>(execution.getGoals())) {
        String name = nameOf(plugin.getArtifactId(), goal, execution.getId());
        if (leftOut.matcher(name).matches()) {
          Journal.write("event", "left-out", "goal", name);
          execution.removeGoal(goal);
          hasLost = true;
          if (goal.startsWith("prepare-agent")) {
            project.getProperties().putIfAbsent(agentProperty(execution), "");
          }
        }
      }
      hasGoals |= !execution.getGoals().isEmpty();
    }
    return hasLost && !hasGoals;
  }

  /** The one that JaCoCo would have set, and that Surefire's argLine may name. */
  private static String agentProperty(PluginExecution execution) {
    Xpp3Dom settings = (Xpp3Dom) execution.getConfiguration();
    Xpp3Dom name = settings == null ? null : settings.getChild("propertyName");
    return name == null || name.getValue() == null ? "argLine" : name.getValue();
  }

  private void fetch(MavenSession session, MavenProject project)
      throws ArtifactResolutionException, PluginResolutionException {
    List<RemoteRepository> remote = new ArrayList<>(project.getRemoteProjectRepositories());
    project.getRemotePluginRepositories().stream()
        .filter(each -> !remote.contains(each))
        .forEach(remote::add);
    List<ArtifactRequest> requests = new ArrayList<>();
    for (String coordinates : Journal.JOB.all("fetch")) {
      requests.add(new ArtifactRequest(new DefaultArtifact(coordinates), remote, "project"));
    }
    repositories.resolveArtifacts(session.getRepositorySession(), requests);
    // Maven loaded these before anything could listen.
    for (String coordinates : Journal.JOB.all("coreExtension")) {
      String[] parts = coordinates.split(":");
      Plugin plugin = new Plugin();
      plugin.setGroupId(parts[0]);
      plugin.setArtifactId(parts[1]);
      plugin.setVersion(parts[2]);
      plugins.resolve(
          plugin,
          null,
          null,
          project.getRemotePluginRepositories(),
          session.getRepositorySession());
    }
  }
}
