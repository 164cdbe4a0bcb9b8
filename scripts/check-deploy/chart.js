// What can be said of the chart from its manifests alone.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse, parseAllDocuments } from 'yaml';
import { ROOT } from '../../test/support/site.ts';
import { run } from './programs.js';

const CHART = 'deploy/helm/isthmus';
const image = { repository: 'registry.example/isthmus' };
/** What docs/reference/replicas.md asks a supervisor to wait beyond `limits.drain`. */
const STOP_SECONDS = 15;

const MONITORED = { serviceMonitor: { enabled: true } };
const REFUSED = [
  [{ image: { repository: '' } }, /Set image\.repository/],
  [{ replicaCount: 3 }, /replicaCount/],
  [{ drainSeconds: '25s' }, /drainSeconds/],
  [{ settings: { secret: 'in the open' } }, /Put it in the Secret/],
  [{ settings: { limits: { drain: '5m' } } }, /Use the value drainSeconds/],
  [{ settings: { ledger: { archive: 'old' } } }, /Use archive\.existingClaim/],
  [{ settings: { ledger: { retention: '30d' } } }, /needs archive\.existingClaim/],
  [{ settings: { tls: { requireClientCert: true } } }, /kubelet's probes/],
  [MONITORED, /Name an admin/],
  [{ ...MONITORED, settings: { operators: { prometheus: { key: 'k' } } } }, /another name/],
];

/** Turns on whatever the defaults leave off. */
const UNUSUAL = {
  strategy: 'Recreate',
  ipv6: true,
  preStopSeconds: 0,
  drainSeconds: 600,
  disruptionBudget: { maxUnavailable: '25%' },
  serviceMonitor: { enabled: true, labels: { release: 'prometheus' }, tlsConfig: { serverName: 'mcp.example' } },
  settings: { tls: { cert: 'tls.crt', key: 'tls.key' }, operators: { admin: { key: 'k' } }, allowedHosts: 'a.example' },
  service: { annotations: { a: 'b' } },
  podAnnotations: { a: 'b' },
  podLabels: { a: 'b', 'app.kubernetes.io/name': 'other' },
  serviceAccountName: 'gateway',
  tolerations: [{ operator: 'Exists' }],
  topologySpreadConstraints: [{ maxSkew: 1, topologyKey: 'zone', whenUnsatisfiable: 'DoNotSchedule' }],
  extraEnv: [{ name: 'NO_PROXY', value: '.svc' }],
  extraVolumes: [{ name: 'more', emptyDir: {} }],
  extraVolumeMounts: [{ name: 'more', mountPath: '/srv' }],
};

const helm = (args, values) =>
  run('helm', [...args, CHART, '--namespace', 'tools', '--values', '-'], {
    input: JSON.stringify({ image, ...values }),
  });

/** Lints and renders. Resolves to the manifests by kind, once they agree with each other. */
export async function render(values = {}) {
  await helm(['lint', '--strict'], values);
  const documents = parseAllDocuments(await helm(['template', 'mcp'], values));
  for (const { errors } of documents) assert.deepEqual(errors, []);
  const manifests = Object.fromEntries(documents.map((each) => [each.get('kind'), each.toJS()]));
  checkSelectors(manifests);
  checkPod(manifests);
  return manifests;
}

export const podOf = ({ Deployment }) => Deployment.spec.template.spec;
export const containerOf = (manifests) => podOf(manifests).containers[0];
const settingsOf = ({ ConfigMap }) => parse(ConfigMap.data['isthmus.yaml']);
export const portOf = (manifests, name) =>
  containerOf(manifests).ports.find((port) => port.name === name)?.containerPort ??
  assert.fail(`The pod has no port named ${name}.`);

export async function checkChart() {
  const usual = await render();
  assert.deepEqual(Object.keys(usual).sort(), ['ConfigMap', 'Deployment', 'PodDisruptionBudget', 'Service']);
  assert.ok(usual.PodDisruptionBudget.spec.maxUnavailable < usual.Deployment.spec.replicas, 'All pods may be evicted.');
  const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  assert.equal(containerOf(usual).image, `${image.repository}:${version}`, "appVersion is not package.json's version.");

  const unusual = await render(UNUSUAL);
  const variable = (name) => containerOf(unusual).env.find((each) => each.name === name).value;
  assert.equal(variable('ISTHMUS_ADVERTISE_URL'), 'https://[$(POD_IP)]:8088');
  assert.equal(variable('ISTHMUS_HOST'), '::');
  assert.equal(containerOf(unusual).readinessProbe.httpGet.scheme, 'HTTPS');
  assert.equal(unusual.ServiceMonitor.spec.endpoints[0].scheme, 'https');
  assert.deepEqual(unusual.Deployment.spec.strategy, { type: 'Recreate' });
  assert.equal(settingsOf(unusual).allowedHosts[0], 'a.example');

  for (const [values, reason] of REFUSED) {
    await assert.rejects(helm(['template', 'mcp'], values), reason, `The chart must refuse ${JSON.stringify(values)}`);
  }
  return usual;
}

function checkSelectors(manifests) {
  const { Deployment, Service, PodDisruptionBudget, ServiceMonitor } = manifests;
  const selects = (kind, selector, { metadata: { labels } }) =>
    assert.ok(
      Object.keys(selector).length > 0 && Object.entries(selector).every(([name, value]) => labels[name] === value),
      `The ${kind} selects ${JSON.stringify(selector)}, and not ${JSON.stringify(labels)}.`,
    );
  const { template, selector } = Deployment.spec;
  selects('Deployment', selector.matchLabels, template);
  selects('Service', Service.spec.selector, template);
  selects('PodDisruptionBudget', PodDisruptionBudget.spec.selector.matchLabels, template);
  const [port] = Service.spec.ports;
  portOf(manifests, port.targetPort);
  if (!ServiceMonitor) return;
  selects('ServiceMonitor', ServiceMonitor.spec.selector.matchLabels, Service);
  assert.equal(ServiceMonitor.spec.endpoints[0].port, port.name, "The ServiceMonitor's port is not the Service's.");
}

function checkPod(manifests) {
  const pod = podOf(manifests);
  const { lifecycle, securityContext, env, volumeMounts, ...container } = containerOf(manifests);
  assert.ok(pod.securityContext.runAsNonRoot && pod.securityContext.runAsUser > 0, 'The pod may run as root.');
  assert.ok(securityContext.readOnlyRootFilesystem, 'The root is writable.');
  assert.equal(securityContext.allowPrivilegeEscalation, false);

  const waits = Number(lifecycle?.preStop.exec.command[1] ?? 0);
  const drains = Number(/^(\d+)s$/.exec(settingsOf(manifests).limits.drain)[1]);
  assert.ok(pod.terminationGracePeriodSeconds >= waits + drains + STOP_SECONDS, 'A pod would be killed as it drains.');

  const variables = Object.fromEntries(env.map(({ name, value }) => [name, value]));
  assert.match(variables.ISTHMUS_HOST, /^(0\.0\.0\.0|::)$/, 'The gateway must listen on all addresses.');
  for (const name of ['ISTHMUS_DATA_DIR', 'HOME', 'TMPDIR']) {
    const isWritable = volumeMounts.some(({ mountPath, readOnly }) => mountPath === variables[name] && !readOnly);
    assert.ok(isWritable, `${name} is no writable volume.`);
  }
  for (const probe of ['startup', 'liveness', 'readiness']) portOf(manifests, container[`${probe}Probe`].httpGet.port);
}
