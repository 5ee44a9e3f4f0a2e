import { allowsTopic, type Subscription } from '../../dapr/settings.ts';
import { Findings } from '../../runtime/config/findings.ts';
import { inspectResources } from '../../runtime/config/resources.ts';
import { quote } from '../../runtime/config/setting.ts';
import type { BrokerSettings, PubsubComponent, ResourceContext } from '../../runtime/settings.ts';
import { findApps } from './apps.ts';
import { checkBroker, describeBroker } from './brokers.ts';
import { defaultsThatDiffer } from './differences.ts';
import type { DoctorFlags } from './flags.ts';
import { Report } from './report.ts';

/** Prints the report, and resolves with the exit code. */
export async function doctor(path: string | undefined, flags: DoctorFlags): Promise<number> {
  const report = new Report();
  const findings = new Findings();
  const apps = (await findings.attempt(() => findApps(path, flags, findings))) ?? [];
  addFindings(findings, report);

  const brokers = new Map<string, BrokerSettings>();
  for (const app of apps) {
    for (const { broker } of await examineApp(app, report)) brokers.set(JSON.stringify(broker), broker);
  }
  await examineBrokers([...brokers.values()], report);

  process.stdout.write(report.toString());
  return report.problems === 0 ? 0 : 1;
}

function addFindings(findings: Findings, report: Report, appId?: string): void {
  for (const { kind, text } of findings.all) {
    if (kind === 'error') report.add('blocked', `${text} (this stops the start)`, appId);
    else report.add(kind === 'skipped' ? 'blocked' : 'differs', text, appId);
  }
}

async function examineApp(app: ResourceContext, report: Report): Promise<readonly PubsubComponent[]> {
  const findings = new Findings();
  const { pubsubs, subscriptions } = await inspectResources(app, findings);
  addFindings(findings, report, app.appId);
  for (const pubsub of pubsubs) {
    const subject = `pubsub ${quote(pubsub.name)}`;
    report.add('runs', `${subject} on ${describeBroker(pubsub.broker)} (${pubsub.origin})`, app.appId);
    for (const difference of defaultsThatDiffer(pubsub)) report.add('differs', `${subject}: ${difference}`, app.appId);
    for (const subscription of subscriptions.filter((each) => each.pubsub === pubsub.name)) {
      const line = `the Subscription to ${quote(subscription.topic)} on ${subject}`;
      const obstacle = findObstacle(subscription, pubsub);
      report.add(obstacle ? 'blocked' : 'runs', obstacle ? `${line}: ${obstacle}` : line, app.appId);
    }
  }
  return pubsubs;
}

function findObstacle({ topic, deadLetterTopic }: Subscription, pubsub: PubsubComponent): string | undefined {
  if (!allowsTopic(pubsub.subscribing, topic)) return "the Component's topic scopes deny it";
  if (!deadLetterTopic || allowsTopic(pubsub.publishing, deadLetterTopic)) return undefined;
  return `the Component's topic scopes deny publishing to its deadLetterTopic ${quote(deadLetterTopic)}`;
}

async function examineBrokers(brokers: readonly BrokerSettings[], report: Report): Promise<void> {
  const checks = brokers.map(async (broker) => ({ name: describeBroker(broker), ...(await checkBroker(broker)) }));
  for (const { name, trouble, risks } of await Promise.all(checks)) {
    if (trouble) report.add('blocked', trouble);
    else if (risks.length === 0) report.add('brokers', `${name} is reachable and set up to keep data`);
    for (const risk of risks) report.add('brokers', `${name} is reachable, but may lose data: ${risk}`);
  }
}
