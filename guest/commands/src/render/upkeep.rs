//! Doctor and prune.

use itertools::Itertools;
use taskstore_rules::reply::{Diagnosis, Finding, Pruned};

use super::{DIM, Text, some_of};

const SHOWN_OF_A_KIND: usize = 10;

impl Text {
    pub(super) fn diagnosis(&mut self, Diagnosis { problems, repaired, lost }: &Diagnosis) {
        match (problems.len(), repaired.len()) {
            (0, 0) => self.paragraph("Nothing is wrong."),
            (left, 0) => self.paragraph(format_args!("Problems: {left}.")),
            (left, mended) => self.paragraph(format_args!("Repaired: {mended}. Problems left: {left}.")),
        }
        self.findings("Repaired", repaired);
        self.findings("Not recovered", lost);
        self.findings("Problem", problems);
    }

    fn findings(&mut self, title: &str, findings: &[Finding]) {
        for kind in findings.iter().map(|finding| finding.kind).unique() {
            let findings = findings.iter().filter(|finding| finding.kind == kind).collect_vec();
            self.heading(format_args!("{title}: {kind}"));
            for finding in findings.iter().take(SHOWN_OF_A_KIND) {
                self.paragraph(format_args!("  {}", finding.message));
                self.push(DIM, format_args!("    {}", finding.remedy)).end_line();
            }
            self.more(findings.len().saturating_sub(SHOWN_OF_A_KIND) as u64);
        }
    }

    pub(super) fn pruned(&mut self, Pruned { removed, events, dry_run }: &Pruned) {
        let verb = if *dry_run { "Dry run, nothing changed. Would remove" } else { "Removed" };
        self.paragraph(format_args!("{verb} {} tasks, and {events} events of the log.", removed.len()));
        self.field("tasks", some_of(removed, if *dry_run { usize::MAX } else { 20 }));
    }
}
