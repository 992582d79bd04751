//! The pages on which a paired host is forgotten.

use egui::{PointerButton, Ui};
use ondine_transport::Fingerprint;

use super::backdrop::{COLUMN_WIDTH, column};
use super::hosts::{Hosts, host_row};
use super::pages::subpage;
use crate::ui::icons::Icon;
use crate::ui::page::Page;
use crate::ui::rows::Row;

#[derive(Default)]
pub struct Forget {
    /// The name and the key of the host, once the user has chosen one.
    chosen: Option<(String, Fingerprint)>,
    /// Why it could not be forgotten.
    trouble: Option<String>,
}

impl Forget {
    pub fn host(name: String, key: Fingerprint) -> Self {
        Self { chosen: Some((name, key)), trouble: None }
    }

    /// Returns whether the user is done here.
    pub fn show(&mut self, ui: &mut Ui, hosts: &mut Hosts<'_>) -> bool {
        match self.chosen.clone() {
            None => self.choose(ui, hosts),
            Some((name, key)) => self.confirm(ui, hosts, &name, &key),
        }
    }

    fn choose(&mut self, ui: &mut Ui, hosts: &Hosts<'_>) -> bool {
        let page = subpage("forget", "Forget a host", "Choose the one to forget.");
        let response = page.show(ui, column(ui, COLUMN_WIDTH), |ui| {
            for host in &hosts.listed {
                if let Some(key) = &host.paired
                    && host_row(ui, host)
                {
                    *self = Self::host(host.name.clone(), key.clone());
                }
            }
        });
        response.went_back
    }

    fn confirm(
        &mut self,
        ui: &mut Ui,
        hosts: &mut Hosts<'_>,
        name: &str,
        key: &Fingerprint,
    ) -> bool {
        let (title, trouble) = (format!("Forget {name}?"), self.trouble.clone());
        let text = "To play from it again, you will need a new PIN from it.";
        let page = subpage("forget it", &title, trouble.as_deref().unwrap_or(text));
        let (page, mut is_done) = (Page { is_warning: trouble.is_some(), ..page }, false);
        // These rows are other ones for each host, so that the focus starts on the harmless one.
        let id = key.to_string();
        let response = page.show(ui, column(ui, COLUMN_WIDTH), |ui| {
            is_done = Row::new(Icon::SCREEN, "Keep it").id(&id).show(ui);
            // A double click on the page before may end on this row.
            let is_stray = ui.input(|it| it.pointer.button_double_clicked(PointerButton::Primary));
            if Row::new(Icon::CROSS, "Forget it").id(&id).show(ui) && !is_stray {
                let failure = hosts.forget(key).err();
                self.trouble = failure.map(|error| format!("It is still paired: {error}."));
                is_done = self.trouble.is_none();
            }
        });
        response.went_back || is_done
    }
}
