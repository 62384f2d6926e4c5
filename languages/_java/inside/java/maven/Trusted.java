package fixmine;

import java.util.Collections;
import java.util.HashSet;
import java.util.Set;
import org.apache.maven.execution.MavenExecutionRequest;
import org.apache.maven.execution.MavenSession;
import org.eclipse.aether.repository.MirrorSelector;
import org.eclipse.aether.repository.RemoteRepository;

/**
 * Gives an empty mirror to each repository that neither the user's settings nor the job allow,
 * wherever it is named.
 */
final class Trusted implements MirrorSelector {
  private final MirrorSelector users;
  private final Set<String> allowed = new HashSet<>(Journal.JOB.all("trusted"));

  Trusted(MavenSession session) {
    MavenExecutionRequest request = session.getRequest();
    users = session.getRepositorySession().getMirrorSelector();
    request.getMirrors().forEach(each -> allowed.add(each.getUrl()));
    request.getRemoteRepositories().forEach(each -> allowed.add(each.getUrl()));
    request.getPluginArtifactRepositories().forEach(each -> allowed.add(each.getUrl()));
  }

  @Override
  public RemoteRepository getMirror(RemoteRepository repository) {
    RemoteRepository mirror = users.getMirror(repository);
    if (mirror != null
        || allowed.contains(repository.getUrl())
        || repository.getProtocol().equals("file")) {
      return mirror;
    }
    Journal.write(
        "event",
        "untrusted",
        "id",
        repository.getId(),
        "url",
        repository.getUrl(),
        "releases",
        repository.getPolicy(false).isEnabled());
    return new RemoteRepository.Builder(repository)
        .setId("untrusted")
        .setUrl("file:///nonexistent")
        .setAuthentication(null)
        .setMirroredRepositories(Collections.singletonList(repository))
        .build();
  }
}
