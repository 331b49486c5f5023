from .shared.errors import UserError as UserError
from .shared.settings import Settings as Settings
from .trainer.balance.run import balance as balance
from .trainer.data.frames import extract_frames as extract_frames
from .trainer.data.images import read_image as read_image
from .trainer.labels.convert import convert as convert
from .trainer.labels.inspection import inspect as inspect
from .trainer.labels.labelled import open_dataset as open_dataset
from .trainer.meshes import export_meshes as export_meshes
from .trainer.rendering import render as render
from .trainer.segmentation.detections import Detections as Detections
from .trainer.segmentation.export import export as export
from .trainer.segmentation.prediction import evaluate as evaluate
from .trainer.segmentation.prediction import predict as predict
from .trainer.segmentation.segmenter import Segmenter as Segmenter
from .trainer.segmentation.training import train as train
from .trainer.survey.review.session import Review as Review
from .trainer.survey.run import survey as survey
from .trainer.translation.apply import translate as translate
from .trainer.translation.score import score_translator as score_translator
from .trainer.translation.training import train_translator as train_translator
from .trainer.translation.translator import Translator as Translator
from .trainer.workflows.run.stages import run as run
from .trainer.workflows.study.ablation import study_ablation as study_ablation
from .trainer.workflows.study.recipes import study_recipes as study_recipes

__version__: str
