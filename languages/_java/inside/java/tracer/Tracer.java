package fixmine;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.lang.instrument.ClassFileTransformer;
import java.security.ProtectionDomain;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import org.jacoco.core.analysis.Analyzer;
import org.jacoco.core.analysis.CoverageBuilder;
import org.jacoco.core.analysis.IClassCoverage;
import org.jacoco.core.data.ExecutionData;
import org.jacoco.core.data.ExecutionDataStore;
import org.jacoco.core.tools.ExecFileLoader;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.FrameNode;
import org.objectweb.asm.tree.InsnNode;
import org.objectweb.asm.tree.LabelNode;
import org.objectweb.asm.tree.LineNumberNode;
import org.objectweb.asm.tree.MethodNode;

/**
 * Turns the data of JaCoCo's agent into lines.
 *
 * <p>JaCoCo counts an instruction once a probe after it has run, so it misses a line whose call
 * throws, which is what a test of a new check does. It does put a probe between two lines, so each
 * traced line first gets an empty twin.
 */
public final class Tracer implements ClassFileTransformer, Callable<List<Object>> {
  // By class, its file; and by file, the lines.
  private final Map<String, String> files;
  private final Map<String, Set<Integer>> lines = new HashMap<>();
  private final Map<String, byte[]> loaded = new ConcurrentHashMap<>();
  // Many tests run the same probes.
  private final Map<String, List<Object>> analyzed = new HashMap<>();

  public Tracer(String path) {
    Fields job = new Fields(path);
    files = job.pairs("tracedClass");
    for (String each : job.all("tracedLine")) {
      String[] parts = each.split(" ", 2);
      lines.computeIfAbsent(parts[1], file -> new TreeSet<>()).add(Integer.valueOf(parts[0]));
    }
  }

  @Override
  public byte[] transform(
      ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] bytes) {
    if (old != null || !files.containsKey(name)) {
      return null;
    }
    ClassNode type = new ClassNode();
    new ClassReader(bytes).accept(type, 0);
    for (MethodNode method : type.methods) {
      for (AbstractInsnNode each : method.instructions.toArray()) {
        if (each instanceof LineNumberNode
            && lines.get(files.get(name)).contains(((LineNumberNode) each).line)) {
          addTwin(method, (LineNumberNode) each);
        }
      }
    }
    ClassWriter writer = new ClassWriter(0);
    type.accept(writer);
    loaded.put(name, writer.toByteArray());
    return loaded.get(name);
  }

  private static void addTwin(MethodNode method, LineNumberNode line) {
    AbstractInsnNode first = line;
    while (first != null && first.getOpcode() < 0) {
      first = first.getNext();
    }
    if (first == null) {
      return;
    }
    LabelNode label = new LabelNode();
    method.instructions.insertBefore(first, new InsnNode(Opcodes.NOP));
    method.instructions.insertBefore(first, label);
    method.instructions.insertBefore(first, new LineNumberNode(line.line, label));
    // A frame names an object that is not yet constructed by the label of its `new`.
    for (AbstractInsnNode each : method.instructions.toArray()) {
      if (each instanceof FrameNode) {
        for (List<Object> types :
            Arrays.asList(((FrameNode) each).local, ((FrameNode) each).stack)) {
          Collections.replaceAll(types == null ? new ArrayList<>() : types, line.start, label);
        }
      }
    }
  }

  @Override
  public synchronized List<Object> call() throws IOException, ReflectiveOperationException {
    ClassLoader system = ClassLoader.getSystemClassLoader();
    Object agent = system.loadClass("org.jacoco.agent.rt.RT").getMethod("getAgent").invoke(null);
    Object data =
        system
            .loadClass("org.jacoco.agent.rt.IAgent")
            .getMethod("getExecutionData", boolean.class)
            .invoke(agent, true);
    ExecFileLoader reader = new ExecFileLoader();
    reader.load(new ByteArrayInputStream((byte[]) data));
    List<Object> found = new ArrayList<>();
    for (ExecutionData each : reader.getExecutionDataStore().getContents()) {
      if (loaded.containsKey(each.getName())) {
        String key = each.getName() + Arrays.toString(each.getProbes());
        if (!analyzed.containsKey(key)) {
          analyzed.put(key, linesOf(each.getName(), reader.getExecutionDataStore()));
        }
        found.addAll(analyzed.get(key));
      }
    }
    return found;
  }

  private List<Object> linesOf(String name, ExecutionDataStore data) throws IOException {
    CoverageBuilder coverage = new CoverageBuilder();
    new Analyzer(data, coverage).analyzeClass(loaded.get(name), name);
    List<Object> found = new ArrayList<>();
    for (IClassCoverage type : coverage.getClasses()) {
      for (int line : lines.get(files.get(name))) {
        if (type.getLine(line).getInstructionCounter().getCoveredCount() > 0) {
          found.add(Arrays.asList(files.get(name), line));
        }
      }
    }
    return found;
  }
}
