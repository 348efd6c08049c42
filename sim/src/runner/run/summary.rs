//! The summary at the end of a run: each group of reports once, with how often it came and where from.

use cuscope_sim::__library::{Entry, Level};
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::{fmt, io};

const MOST_GROUPS: usize = 10;
const MOST_PLACES: usize = 3;

pub struct Summary {
    has_used_the_driver: bool,
    /// The worst and most frequent first.
    groups: Vec<Group>,
}

struct Group {
    /// The first report, which stands for all.
    first: Entry,
    count: usize,
    /// The processes in which each place reported.
    places: BTreeMap<String, HashSet<u32>>,
}

impl Summary {
    pub fn read(folder: &Path) -> io::Result<Self> {
        let entries = Entry::read_all(folder)?;
        let has_used_the_driver = entries.is_some();
        let mut groups = Vec::new();
        let mut indices = HashMap::new();
        for entry in entries.into_iter().flatten() {
            let entry = entry?;
            let (place, process) = (entry.place.clone(), entry.process);
            let index = *indices.entry(entry.group).or_insert_with(|| {
                groups.push(Group { first: entry, count: 0, places: BTreeMap::new() });
                groups.len() - 1
            });
            groups[index].count += 1;
            groups[index].places.entry(place).or_default().insert(process);
        }
        groups.sort_by_key(|group| (group.first.level, Reverse(group.count)));
        Ok(Self { has_used_the_driver, groups })
    }

    pub fn has_violations(&self) -> bool {
        self.groups.iter().any(|group| group.first.level == Level::Violation)
    }

    /// Such as "3 violations (2 race, 1 wrong-context)", or `None` if there is no report of this level.
    fn total(&self, level: Level) -> Option<String> {
        let mut kinds = BTreeMap::new();
        for group in self.groups.iter().filter(|group| group.first.level == level) {
            *kinds.entry(group.first.kind).or_insert(0) += group.count;
        }
        let each: Vec<String> = kinds.iter().map(|(kind, count)| format!("{count} {kind}")).collect();
        (!kinds.is_empty()).then(|| format!("{} ({})", counted(kinds.values().sum(), level), each.join(", ")))
    }
}

fn counted(count: usize, level: Level) -> String {
    let plural = if count == 1 { "" } else { "s" };
    match level {
        Level::Violation => format!("{count} violation{plural}"),
        Level::Warning => format!("{count} warning{plural}"),
        Level::Allowed => format!("{count} allowed"),
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.has_used_the_driver {
            return f.write_str("nothing was checked: no process called the simulated driver");
        }
        if self.groups.is_empty() {
            return f.write_str("nothing to report");
        }
        let totals = [Level::Violation, Level::Warning, Level::Allowed].map(|level| self.total(level));
        write!(f, "summary: {}", totals.into_iter().flatten().collect::<Vec<_>>().join(", "))?;
        let listed: Vec<&Group> = self.groups.iter().filter(|group| group.first.level != Level::Allowed).collect();
        listed.iter().take(MOST_GROUPS).try_for_each(|group| write!(f, "\n{group}"))?;
        if listed.len() > MOST_GROUPS {
            write!(f, "\n  and {} more groups", listed.len() - MOST_GROUPS)?;
        }
        Ok(())
    }
}

impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Entry { level, kind, text, callers, .. } = &self.first;
        write!(f, "  {}, {kind}: {text}", counted(self.count, *level))?;
        if !callers.is_empty() {
            write!(f, "\n      called by {callers}")?;
        }
        for (place, processes) in self.places.iter().take(MOST_PLACES) {
            match Vec::from_iter(processes)[..] {
                [process] => write!(f, "\n      from {place} (process {process})")?,
                _ => write!(f, "\n      from {place} ({} processes)", processes.len())?,
            }
        }
        if self.places.len() > MOST_PLACES {
            write!(f, "\n      and from {} more", self.places.len() - MOST_PLACES)?;
        }
        Ok(())
    }
}
