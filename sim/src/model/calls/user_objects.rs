//! User objects: things of the program's that graphs keep alive, each with a destructor.

use crate::check::{Origin, QueueId, VectorClock, ViolationKind};
use crate::code::{Answer, Code, require};
use crate::model::call::Call;
use crate::model::graph::{References, UserObject};
use crate::model::handle::{ContextInstance, GraphHandle, UserData, UserObjectHandle};
use crate::model::work::Work;

/// No handle has this number.
const DESTRUCTORS: QueueId = QueueId(0);

impl Call {
    pub fn create_user_object(
        &mut self,
        destructor: unsafe extern "C" fn(UserData),
        data: UserData,
        count: u64,
    ) -> UserObjectHandle {
        let object = UserObject { destructor, data, references: count, of_graphs: 0, last_use: VectorClock::default() };
        self.objects.insert(object, Origin::here())
    }

    fn user_object(&mut self, object: UserObjectHandle) -> Answer<&mut UserObject> {
        self.check_exists(object).or(Err(Code::INVALID_VALUE))?;
        Ok(&mut self.objects[object])
    }

    pub fn retain_user_object(&mut self, object: UserObjectHandle, count: u64) -> Answer {
        self.user_object(object).map(|object| object.references += count)
    }

    /// Takes some of the program's own references away.
    fn take_references(&mut self, object: UserObjectHandle, count: u64) -> Answer {
        let held = self.user_object(object)?.references;
        if held < count {
            let what = format!("the program has {held} references, not {count}, to {}", self.objects.describe(object));
            self.violation(ViolationKind::InvalidRelease, what);
            return Err(Code::INVALID_VALUE);
        }
        self.objects[object].references -= count;
        Ok(())
    }

    pub fn release_user_object(&mut self, object: UserObjectHandle, count: u64) -> Answer {
        self.take_references(object, count).map(|()| self.destroy_unless_held(object))
    }

    /// Gives a graph new references, or moves some of the program's to it.
    pub fn retain_in_graph(&mut self, graph: GraphHandle, object: UserObjectHandle, count: u64, moves: bool) -> Answer {
        self.check_graph(graph)?;
        self.take_references(object, if moves { count } else { 0 })?;
        *self.objects[graph].user_objects.entry(object).or_default() += count;
        self.objects[object].of_graphs += count;
        Ok(())
    }

    pub fn release_from_graph(&mut self, graph: GraphHandle, object: UserObjectHandle, count: u64) -> Answer {
        self.check_graph(graph)?;
        let references = &mut self.objects[graph].user_objects;
        let held = references.get(&object).copied().unwrap_or(0);
        require(count <= held, Code::INVALID_VALUE)?;
        if count == held {
            references.remove(&object);
        } else {
            references.insert(object, held - count);
        }
        self.release_references(References::from([(object, count)]), &VectorClock::default());
        Ok(())
    }

    /// As many references again as a graph has, for an executable.
    pub(super) fn copy_references(&mut self, graph: GraphHandle) -> References {
        let references = self.objects[graph].user_objects.clone();
        references.iter().for_each(|(&object, count)| self.objects[object].of_graphs += count);
        references
    }

    /// Releases references of a graph or an executable. No destructor runs before `last_use` has passed.
    pub(super) fn release_references(&mut self, references: References, last_use: &VectorClock) {
        for (object, count) in references {
            self.objects[object].of_graphs -= count;
            self.objects[object].last_use.join(last_use);
            self.destroy_unless_held(object);
        }
    }

    /// Destructors run as host callbacks do, one after another, as on the one thread that the driver has for them.
    fn destroy_unless_held(&mut self, object: UserObjectHandle) {
        let UserObject { destructor, data, references: 0, of_graphs: 0, ref last_use } = self.objects[object] else {
            return;
        };
        let last_use = last_use.clone();
        self.objects.remove(object);
        self.enqueue(DESTRUCTORS, ContextInstance::NONE, Work::HostFunction(destructor, data), last_use);
    }
}
